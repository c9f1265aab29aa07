import { patchMessage } from "../../message/index.ts";
import type { PropertyPatch } from "../../model/properties.ts";
import type { Message } from "./message.ts";
import type { Slice } from "./pack.ts";
import type { PackSet } from "./pack-set.ts";
import { decodeValue, encodeValue } from "./records.ts";

export function slicesOf(messages: readonly Message[]): Slice[] {
  const slices: Slice[] = [];
  for (const { body, patches } of messages) {
    slices.push(body);
    for (const patch of patches) slices.push(patch);
  }
  return slices;
}

/** As many of the first as can be read without reading more than so many bytes, and one at least. */
export function readableTogether(messages: readonly Message[], mostBytes: number): Message[] {
  const packs = new Set<number>();
  const costOf = ({ pack, packBytes }: Slice): number => (packs.size < packs.add(pack).size ? packBytes : 0);
  let bytes = 0;
  let count = 0;
  for (const { body, patches } of messages) {
    bytes += costOf(body);
    for (const patch of patches) bytes += costOf(patch);
    if (count > 0 && bytes > mostBytes) break;
    count++;
  }
  return messages.slice(0, count);
}

/** The message with its changed properties. Its slices must have been required. */
export function bytesOf(packSet: Pick<PackSet, "read">, message: Message): Buffer {
  const bytes = packSet.read(message.body);
  return message.patches.length === 0 ? bytes : patchMessage(bytes, patchOf(packSet, message));
}

export function patchOf(packSet: Pick<PackSet, "read">, { patches }: Message): PropertyPatch {
  return patches.map((slice) => decodeValue<PropertyPatch>(packSet.read(slice))).reduce(mergePatches, []);
}

export function storePatch(packSet: PackSet, patch: PropertyPatch): Slice[] {
  return patch.length === 0 ? [] : [packSet.add(encodeValue(patch), "patches")];
}

export function mergePatches(earlier: PropertyPatch, later: PropertyPatch): PropertyPatch {
  if (later.length === 0) return earlier;
  return earlier.length === 0 ? later : [...new Map([...earlier, ...later])];
}
