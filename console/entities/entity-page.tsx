import type { VNode } from "preact";
import type { Entity } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { describeError, isRefusal } from "../lib/errors.ts";
import { capitalized, formatRoughly } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { entityLink, linkTo } from "../lib/route.ts";
import { SendButton } from "../messages/send.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded, Notice } from "../ui/states.tsx";
import { Traits } from "./columns.tsx";
import { Overview } from "./overview.tsx";
import { type Tab, tabsOf } from "./tabs.tsx";

export function EntityPage({ path, tab }: { readonly path: string; readonly tab: string | undefined }): VNode {
  const { api } = useSession();
  const live = useLive([path], (signal) => api.call("getEntity", { path }, undefined, signal), { everyMs: 1000 });
  if (isRefusal(live.error, "entityNotFound")) {
    return (
      <Empty icon="search" title="No such entity" action={<a href={linkTo(["entities"])}>See all entities</a>}>
        {describeError(live.error)}
      </Empty>
    );
  }
  return <Loaded live={live}>{(entity) => <EntityView entity={entity} tab={tab} />}</Loaded>;
}

function EntityView({ entity, tab }: { readonly entity: Entity; readonly tab: string | undefined }): VNode {
  const tabs = tabsOf(entity, useSession().may);
  const current = (tabs.find(({ name }) => name === tab) ?? tabs[0]) as Tab;
  const trail = (
    <>
      <a href={linkTo(["entities"])}>Entities</a>
      {entity.kind === "subscription" && <a href={entityLink(entity.topic)}>{entity.topic}</a>}
      <span>{capitalized(entity.kind)}</span>
    </>
  );
  const actions = (
    <>
      <Traits entity={entity} />
      {entity.kind !== "relay" && <SendButton entity={entity} />}
    </>
  );
  return (
    <Page title={entity.name} trail={trail} about={entity.settings.userMetadata} actions={actions}>
      <Overview entity={entity} />
      <nav class="tabs" aria-label={`Parts of ${entity.name}`}>
        {tabs.map(({ name, title, count }) => (
          <a key={name} href={entityLink(entity.path, name)} aria-current={name === current.name && "page"}>
            {title}
            {count ? <small>{formatRoughly(count)}</small> : null}
          </a>
        ))}
      </nav>
      <div key={current.name} class="stack">
        {entity.kind === "relay" && entity.dynamic && ["keys", "settings"].includes(current.name) && (
          <Notice>
            A listener made this relay, and it goes when the last one leaves. Saving a setting or a key keeps it for
            good.
          </Notice>
        )}
        {current.content}
      </div>
    </Page>
  );
}
