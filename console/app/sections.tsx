import type { VNode } from "preact";
import type { Operation } from "../../src/api/route-table.ts";
import { ConnectPage } from "../access/connect.tsx";
import { ConnectionPage } from "../access/connection-page.tsx";
import { ConnectionsPage } from "../access/connections.tsx";
import { KeysPage } from "../access/keys.tsx";
import { AuditPage } from "../audit/audit-page.tsx";
import { EntitiesPage, RelaysPage } from "../entities/entities-page.tsx";
import { EntityPage } from "../entities/entity-page.tsx";
import { FlowPage } from "../flow/flow-page.tsx";
import { TracePage } from "../history/trace-page.tsx";
import { linkTo } from "../lib/route.ts";
import type { IconName } from "../ui/icon.tsx";
import { Empty } from "../ui/states.tsx";
import { MapPage } from "../unit/map-page.tsx";
import { NamespacesPage } from "../unit/namespaces.tsx";
import { BeyondRights } from "./beyond-rights.tsx";
import type { Session } from "./session.ts";

export interface Section {
  readonly name: string;
  readonly title: string;
  readonly icon: IconName;
  /** Pressed after "g". */
  readonly letter: string;
  readonly scope: "namespace" | "unit";
  /** It is shown to those who may call this. */
  readonly needs: Operation;
  readonly Page: () => VNode;
}

export const SECTIONS: readonly Section[] = [
  {
    name: "entities",
    title: "Entities",
    icon: "entities",
    letter: "e",
    scope: "namespace",
    needs: "listEntities",
    Page: EntitiesPage,
  },
  {
    name: "flow",
    title: "Flow",
    icon: "flow",
    letter: "f",
    scope: "namespace",
    needs: "getFlow",
    Page: () => <FlowPage />,
  },
  {
    name: "trace",
    title: "Trace",
    icon: "history",
    letter: "t",
    scope: "namespace",
    needs: "trace",
    Page: () => <TracePage />,
  },
  {
    name: "relays",
    title: "Relays",
    icon: "relay",
    letter: "r",
    scope: "namespace",
    needs: "listEntities",
    Page: RelaysPage,
  },
  {
    name: "connections",
    title: "Connections",
    icon: "connections",
    letter: "c",
    scope: "namespace",
    needs: "listConnections",
    Page: ConnectionsPage,
  },
  { name: "keys", title: "Keys", icon: "key", letter: "k", scope: "namespace", needs: "listKeys", Page: KeysPage },
  {
    name: "audit",
    title: "Audit",
    icon: "audit",
    letter: "a",
    scope: "namespace",
    needs: "listAudit",
    Page: AuditPage,
  },
  {
    name: "connect",
    title: "Quick start",
    icon: "code",
    letter: "q",
    scope: "namespace",
    needs: "listKeys",
    Page: ConnectPage,
  },
  { name: "map", title: "Map", icon: "unit", letter: "m", scope: "unit", needs: "getStatus", Page: MapPage },
  {
    name: "namespaces",
    title: "Namespaces",
    icon: "namespaces",
    letter: "n",
    scope: "unit",
    needs: "listNamespaces",
    Page: NamespacesPage,
  },
];

export function pageAt([name = "entities", path, tab]: readonly string[], may: Session["may"]): VNode {
  if (name === "entities" && path !== undefined) {
    return may("getEntity", path) ? <EntityPage path={path} tab={tab} /> : <BeyondRights />;
  }
  if (name === "connections" && path !== undefined) return <ConnectionPage id={path} />;
  if (name === "trace" && path !== undefined) return <TracePage id={path} />;
  if (name === "flow" && path !== undefined) return <FlowPage focus={path} />;
  const section = SECTIONS.find((each) => each.name === name);
  if (section !== undefined)
    return section.scope === "unit" || may(section.needs) ? <section.Page /> : <BeyondRights />;
  return <Empty icon="search" title="No such page" action={<a href={linkTo(["entities"])}>See all entities</a>} />;
}
