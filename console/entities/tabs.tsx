import type { VNode } from "preact";
import type { Entity, Listener, Topic } from "../../src/api/types.ts";
import { Connect } from "../access/connect.tsx";
import { Keys } from "../access/keys.tsx";
import { type Session, useSession } from "../app/session.ts";
import { HistoryTab } from "../history/history-tab.tsx";
import { useLive } from "../lib/live.ts";
import { DeadLetters } from "../messages/dead-letters.tsx";
import { MessageBrowser } from "../messages/message-browser.tsx";
import { Sessions } from "../messages/sessions.tsx";
import { RuleTester } from "../rules/rule-tester.tsx";
import { Rules } from "../rules/rules.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Time } from "../ui/text.tsx";
import { entityColumns } from "./columns.tsx";
import { CreateButton } from "./create-entity.tsx";
import { EntityList } from "./entity-list.tsx";
import { SUBSCRIPTION_MEASURES, useListQuery } from "./list-query.ts";
import { SettingsTab } from "./settings-tab.tsx";

export interface Tab {
  /** As it is in the address. */
  readonly name: string;
  readonly title: string;
  readonly count?: number | null;
  readonly content: VNode;
}

function tab(title: string, content: VNode, count?: number | null): Tab {
  return { name: title.toLowerCase().replace(" ", "-"), title, content, count };
}

export function tabsOf(entity: Entity, may: Session["may"]): Tab[] {
  const { kind, path } = entity;
  const tabs: Tab[] = [];
  if (kind === "relay") {
    tabs.push(tab("Listeners", <Listeners path={path} />, entity.listenerCount));
  } else if (kind === "topic") {
    tabs.push(tab("Subscriptions", <Subscriptions topic={entity} />, entity.subscriptionCount));
    tabs.push(tab("Scheduled", <MessageBrowser entity={entity} subQueue="main" />, entity.counts?.scheduled));
  } else {
    const deadLetters = entity.counts && entity.counts.deadLetter + entity.counts.transferDeadLetter;
    tabs.push(tab("Messages", <MessageBrowser entity={entity} subQueue="main" />));
    tabs.push(tab("Dead letters", <DeadLetters entity={entity} />, deadLetters));
    if (entity.settings.requiresSession) tabs.push(tab("Sessions", <Sessions entity={entity} />));
  }
  if (kind !== "relay") tabs.push(tab("History", <HistoryTab entity={entity} />));
  if (kind === "subscription") tabs.push(tab("Rules", <Rules path={path} />));
  if (kind === "subscription" || kind === "topic") tabs.push(tab("Rule tester", <RuleTester path={path} />));
  if (kind !== "subscription" && may("listKeys", path)) tabs.push(tab("Keys", <Keys path={path} />));
  if (may("listKeys")) tabs.push(tab("Code", <Connect entity={entity} />));
  return [...tabs, tab("Settings", <SettingsTab entity={entity} />)];
}

function Subscriptions({ topic: { path } }: { readonly topic: Topic }): VNode {
  const { api, nowMs } = useSession();
  return (
    <EntityList
      noun={["subscription", "subscriptions"]}
      columns={entityColumns(useListQuery(), nowMs, false)}
      measures={SUBSCRIPTION_MEASURES}
      load={(query, signal) => api.call("listSubscriptions", { ...query, path, trend: true }, undefined, signal)}
      empty={
        <Empty icon="subscription" title="No subscriptions yet">
          Until it has one, this topic drops every message that it is sent.
        </Empty>
      }
    >
      <div class="actions">
        <CreateButton kind="subscription" topic={path} />
      </div>
    </EntityList>
  );
}

const LISTENER_COLUMNS: ReadonlyArray<Column<Listener>> = [
  { title: "Listener", cell: ({ id }) => <code>{id}</code> },
  { title: "Address", cell: ({ remoteAddress }) => remoteAddress },
  { title: "Gateway", isMinor: true, cell: ({ node }) => node },
  { title: "Connected", width: 8, cell: ({ connectedAtMs }) => <Time atMs={connectedAtMs} /> },
];

function Listeners({ path }: { readonly path: string }): VNode {
  const { api } = useSession();
  const live = useLive([path], () => api.call("listListeners", { path }));
  const empty = (
    <Empty icon="relay" title="Nobody is listening">
      Senders are refused until a listener connects, such as <code>busway tunnel expose {path} 3000</code>
    </Empty>
  );
  return (
    <Loaded live={live}>
      {({ items }) => (
        <Table label="Listeners" columns={LISTENER_COLUMNS} rows={items} keyOf={({ id }) => id} empty={empty} />
      )}
    </Loaded>
  );
}
