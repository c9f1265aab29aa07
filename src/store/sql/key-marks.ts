/** The marks of `key-history.ts`. Each is a setting with no text, which a node of version 1 never looks at. */

import type { AuthorizationRule } from "../../model/authorization-rule.ts";
import type { EntityDefinition } from "../../model/definitions.ts";
import { heldMarks, type KeyHolder } from "../key-history.ts";
import { insertRows, type SqlSession } from "./database.ts";
import { seal } from "./sealed-text.ts";

const PREFIX = "key-history/";

export function holderOf({ namespace, name }: EntityDefinition): KeyHolder {
  return { namespace, entity: name };
}

export function entityMarks(entity: EntityDefinition): string[] {
  return heldMarks(holderOf(entity), entity.settings.authorizationRules);
}

/** Those of the secrets that come or go. One that stays may be version 1's, and its having no mark says so. */
export function changedMarks(
  holder: KeyHolder,
  before: readonly AuthorizationRule[],
  after: readonly AuthorizationRule[],
): string[] {
  const [old, next] = [heldMarks(holder, before), heldMarks(holder, after)];
  return [...old, ...next].filter((mark) => old.includes(mark) !== next.includes(mark));
}

export function addMarks(session: SqlSession, marks: readonly string[]): Promise<void> {
  const rows = marks.map((mark) => [PREFIX + mark, seal("")]);
  return insertRows(session, "settings", rows, "ON CONFLICT (name) DO NOTHING");
}

export async function findMarks(session: SqlSession, marks: readonly string[]): Promise<ReadonlySet<string>> {
  const rows = await among<{ name: string }>(session, "SELECT name FROM settings", marks);
  return new Set(rows.map(({ name }) => name.slice(PREFIX.length)));
}

export async function removeMarks(session: SqlSession, marks: readonly string[]): Promise<void> {
  await among(session, "DELETE FROM settings", marks);
}

async function among<Row>(session: SqlSession, statement: string, marks: readonly string[]): Promise<Row[]> {
  if (marks.length === 0) return [];
  const names = marks.map((mark) => PREFIX + mark);
  return session.query<Row>(`${statement} WHERE name IN (${names.map((_, index) => `$${index + 1}`)})`, names);
}
