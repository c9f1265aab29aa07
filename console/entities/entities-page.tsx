import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useSession } from "../app/session.ts";
import { chooseFile } from "../lib/files.ts";
import { linkTo } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { Segments } from "../ui/fields.tsx";
import { Page } from "../ui/page.tsx";
import { Empty } from "../ui/states.tsx";
import { ENTITY_COLUMNS, RELAY_COLUMNS } from "./columns.tsx";
import { ExportConfigDialog, ImportConfigDialog } from "./config-dialogs.tsx";
import { CreateButton } from "./create-entity.tsx";
import { EntityList } from "./entity-list.tsx";

const NOUNS = { all: ["entity", "entities"], queue: ["queue", "queues"], topic: ["topic", "topics"] } as const;

export function EntitiesPage(): VNode {
  const { api } = useSession();
  const [shown, setShown] = useState<keyof typeof NOUNS>("all");
  const kind = shown === "all" ? undefined : shown;
  const actions = (
    <>
      <Button icon="upload" onClick={() => chooseFile((file) => openDialog(<ImportConfigDialog file={file} />))}>
        Import
      </Button>
      <Button icon="download" onClick={() => openDialog(<ExportConfigDialog />)}>
        Export
      </Button>
      <CreateButton kind={kind ?? "queue"} label="New entity" />
    </>
  );
  const empty = (
    <Empty
      icon={kind ?? "entities"}
      title={`No ${NOUNS[shown][1]} yet`}
      action={<CreateButton kind={kind ?? "queue"} />}
    >
      A queue gives each message to one receiver, and a topic gives a copy to each subscription. Create one here, import
      a config file, or <a href={linkTo(["connect"])}>start from code</a>.
    </Empty>
  );
  return (
    <Page title="Entities" actions={actions}>
      <EntityList
        noun={NOUNS[shown]}
        columns={ENTITY_COLUMNS}
        load={(query, signal) => api.call("listEntities", { ...query, kind }, undefined, signal)}
        empty={empty}
      >
        <Segments
          label="Kind"
          value={shown}
          onChange={setShown}
          choices={[
            ["all", "All"],
            ["queue", "Queues"],
            ["topic", "Topics"],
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
        load={async (query, signal) => {
          const { items, total } = await api.call("listEntities", { ...query, kind: "relay" }, undefined, signal);
          return { items: items.filter((item) => item.kind === "relay"), total };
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
