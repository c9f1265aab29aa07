/** The tombstones of namespaces. Each is a setting with no text, which a node of version 1 never looks at. */

import type { NamespaceDefinition } from "../../model/definitions.ts";
import { standInId } from "../namespace-identity.ts";
import { insertRows, type SqlSession } from "./database.ts";
import { seal } from "./sealed-text.ts";

const PREFIX = "deleted-namespace/";

export function markDeleted(session: SqlSession, { id, name }: NamespaceDefinition): Promise<void> {
  const rows = [id, standInId(name)].map((each) => [PREFIX + each, seal("")]);
  return insertRows(session, "settings", rows, "ON CONFLICT (name) DO NOTHING");
}

export async function wasDeleted(session: SqlSession, namespaceId: string): Promise<boolean> {
  return (await session.query("SELECT name FROM settings WHERE name = $1", [PREFIX + namespaceId])).length > 0;
}
