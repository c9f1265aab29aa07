import type { VNode } from "preact";
import { MEASURE_NAMES } from "../../src/api/entity-measures.ts";
import { useSession } from "../app/session.ts";
import { chooseFile } from "../lib/files.ts";
import { changeQuery, linkTo, route } from "../lib/route.ts";
import { useStore } from "../lib/store.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { Segments } from "../ui/fields.tsx";
import { Page } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";
import { Attention } from "./attention.tsx";
import { entityColumns, RELAY_COLUMNS } from "./columns.tsx";
import { ExportConfigDialog, ImportConfigDialog } from "./config-dialogs.tsx";
import { CreateButton } from "./create-entity.tsx";
import { EntityList } from "./entity-list.tsx";
import { isNarrowed, SUBSCRIPTION_MEASURES, useListQuery } from "./list-query.ts";

const NOUNS = {
  all: ["entity", "entities"],
  queue: ["queue", "queues"],
  topic: ["topic", "topics"],
  subscription: ["subscription", "subscriptions"],
} as const;

export function EntitiesPage(): VNode {
  const { api, nowMs, may } = useSession();
  const query = useListQuery();
  const asked = useStore(route).query.get("kind");
  const kind = (["queue", "topic", "subscription"] as const).find((each) => each === asked);
  const shown = kind ?? "all";
  const newKind = kind === "topic" || kind === "subscription" ? "topic" : "queue";
  // By name alone, one large topic would bury the rest. Whoever looks for something wants them all.
  const subscriptions = kind === undefined ? query.sort !== "name" || isNarrowed(query) : undefined;
  const actions = (
    <>
      {may("importConfig") && (
        <Button icon="upload" onClick={() => chooseFile((file) => openDialog(<ImportConfigDialog file={file} />))}>
          Import
        </Button>
      )}
      <Button icon="download" onClick={() => openDialog(<ExportConfigDialog />)}>
        Export
      </Button>
      <CreateButton kind={newKind} label="New entity" />
    </>
  );
  const empty = (
    <Empty icon={kind ?? "entities"} title={`No ${NOUNS[shown][1]} yet`} action={<CreateButton kind={newKind} />}>
      A queue gives each message to one receiver, and a topic gives a copy to each subscription.{" "}
      {may("importConfig") ? (
        <>
          Create one here, import a config file, or <a href={linkTo(["connect"])}>start from code</a>.
        </>
      ) : (
        "Only those that your rights cover are listed."
      )}
    </Empty>
  );
  return (
    <Page title="Entities" actions={actions}>
      <Attention />
      <EntityList
        noun={NOUNS[shown]}
        columns={entityColumns(query, nowMs, true)}
        measures={kind === "subscription" ? SUBSCRIPTION_MEASURES : MEASURE_NAMES}
        load={(slice, signal) =>
          api.call("listEntities", { ...slice, kind, subscriptions, trend: true }, undefined, signal)
        }
        empty={empty}
      >
        <Segments
          label="Kind"
          value={shown}
          onChange={(chosen) => changeQuery({ kind: chosen === "all" ? "" : chosen })}
          choices={[
            ["all", "All"],
            ["queue", "Queues"],
            ["topic", "Topics"],
            ["subscription", "Subscriptions"],
          ]}
        />
      </EntityList>
    </Page>
  );
}

export function RelaysPage(): VNode {
  const { api } = useSession();
  return (
    <Page
      title="Relays"
      about="Reach a service behind a firewall, through a listener that connects out to Busway."
      actions={<CreateButton kind="relay" />}
    >
      <EntityList
        noun={["relay", "relays"]}
        columns={RELAY_COLUMNS}
        measures={[]}
        load={async (query, signal) => {
          const { items, ...rest } = await api.call("listEntities", { ...query, kind: "relay" }, undefined, signal);
          return { items: items.filter((item) => item.kind === "relay"), ...rest };
        }}
        empty={
          <Empty icon="relay" title="No relays yet">
            Create one, or just listen on a new name: <code>busway tunnel expose web http://localhost:3000</code>
          </Empty>
        }
      />
    </Page>
  );
}
