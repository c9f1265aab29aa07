/** Part of the stored format: definitions and settings are kept as eight hex digits of CRC-32, a space, and the text. */

import { crc32 } from "node:zlib";
import { damaged } from "../errors.ts";

const PREFIX_LENGTH = 9;

/** The columns that hold sealed text. */
export const SEALED_COLUMNS = {
  settings: "value",
  namespaces: "definition",
  entities: "definition",
  subscriptions: "definition",
  rules: "definition",
  audit: "record",
} as const;

export function seal(text: string): string {
  return prefixOf(text) + text;
}

export function sealJson(value: unknown): string {
  return seal(JSON.stringify(value));
}

export function isIntact(sealed: string): boolean {
  return sealed.startsWith(prefixOf(sealed.slice(PREFIX_LENGTH)));
}

/** `label` names the store. The error quotes nothing, since the text may hold keys. */
export function unseal(sealed: string, label: string): string {
  if (!isIntact(sealed)) throw damaged(label, "a definition or a setting fails its checksum");
  return sealed.slice(PREFIX_LENGTH);
}

function prefixOf(text: string): string {
  return `${crc32(text).toString(16).padStart(8, "0")} `;
}
