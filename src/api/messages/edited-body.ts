/** An edited body keeps its kind: bytes stay bytes, and an AMQP value or sequence stays one, with its types. */

import { isUtf8 } from "node:buffer";
import type { Node } from "jsonc-parser";
import { type AmqpValue, type ElementType, isTagged, type MapEntry, symbol } from "../../amqp/codec/values.ts";
import { readBody, readBodyValues, replaceBody, replaceBodyValues, toJson, toJsonKey } from "../../message/body.ts";
import { fromPropertyValue, toPropertyValue } from "../../message/index.ts";
import { RefusalError } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import { fitsInteger } from "../../model/properties.ts";
import { GUID, NUMBER, readOrRefuse, TIME } from "../../model/readers.ts";
import { membersOf, parseJsonTree, sourceOf } from "../../text/json-text.ts";

const MAX_DEPTH = 64;
/** A tree of JSON takes a hundred times the memory of its text. */
const MAX_JSON_BYTES = 2 * 1024 * 1024;
const PART = "A part of the body";

/** `body` is as `readBody` gives it, so JSON for whatever is neither text nor bytes. */
export function withEditedBody(message: Buffer, body: Buffer): Buffer {
  const { kind, bytes } = readBody(message);
  if (bytes.equals(body)) return message;
  if (kind === "data") return replaceBody(message, body);
  const old = readBodyValues(message);
  const values = kind === "value" ? [editedValue(old[0] ?? null, body)] : editedSequence(old as AmqpValue[][], body);
  return replaceBodyValues(message, kind, values);
}

/** Node's decoder passes over whatever is not base64, which would turn a mistake into other bytes. */
export function fromBase64(field: string, text: string): Buffer {
  const bare = text.replace(/\s+/g, "").replace(/={1,2}$/, "");
  if (/[^\w+/-]/.test(bare) || bare.length % 4 === 1) refuse(`${field} is not base64.`);
  return Buffer.from(bare, "base64");
}

function refuse(message: string): never {
  throw new RefusalError("badArgument", message);
}

function editedValue(old: AmqpValue, body: Buffer): AmqpValue {
  if (Buffer.isBuffer(old) || ((old === null || typeof old === "string") && !isUtf8(body))) return body;
  const text = body.toString();
  if (typeof old === "string") return text;
  const root = treeOf(body);
  if (root !== null) return new Retyping(text).value(root, old, 0);
  return old === null ? text : refuse("The body is an AMQP value that is shown as JSON, so it must stay JSON.");
}

/** Each section keeps its length, and the last takes what is left. */
function editedSequence(sections: readonly AmqpValue[][], body: Buffer): AmqpValue[] {
  const root = treeOf(body);
  if (root?.type !== "array") refuse("The body is an AMQP sequence, so it must stay a JSON array.");
  const items = new Retyping(body.toString()).items(root, sections.flat(), 0);
  let start = 0;
  return sections.map(({ length }, index) => {
    start += length;
    return items.slice(start - length, index === sections.length - 1 ? undefined : start);
  });
}

function treeOf(body: Buffer): Node | null {
  if (body.length > MAX_JSON_BYTES) refuse("An AMQP value or sequence of more than 2 MiB cannot be edited.");
  const { root, fault } = parseJsonTree(body.toString());
  return fault === null && isUtf8(body) ? (root ?? null) : null;
}

function typeOf(value: AmqpValue): ElementType | "described" {
  if (isTagged(value)) return value.type;
  if (value === null) return "null";
  if (typeof value === "object") return Buffer.isBuffer(value) ? "binary" : "list";
  return typeof value === "string" ? "string" : "boolean";
}

/** Reads JSON as AMQP, giving each part the type of the part that it replaces. */
class Retyping {
  constructor(private readonly text: string) {}

  value(node: Node, old: AmqpValue, depth: number): AmqpValue {
    if (depth > MAX_DEPTH) refuse("The body is nested too deeply.");
    if (isTagged(old) && old.type === "described") return { ...old, value: this.value(node, old.value, depth + 1) };
    if (node.type === "object") return { type: "map", entries: this.entries(node, old, depth) };
    if (node.type === "array") return this.list(node, old, depth);
    const source = sourceOf(this.text, node);
    if (source === toJson(old)) return old;
    if (node.type === "number") return numberLike(old, source);
    return node.type === "string" ? textLike(old, node.value) : node.value;
  }

  /** Where items were added or removed, those that are unchanged are found by their text and not by their place. */
  items({ children = [] }: Node, old: readonly AmqpValue[], depth: number, usual: AmqpValue = null): AmqpValue[] {
    const byText = new Map(children.length === old.length ? [] : old.map((item) => [toJson(item), item]));
    return children.map((child, index) =>
      this.value(child, byText.get(sourceOf(this.text, child)) ?? old[index] ?? usual, depth + 1),
    );
  }

  private list(node: Node, old: AmqpValue, depth: number): AmqpValue {
    if (!isTagged(old) || old.type !== "array") return this.items(node, Array.isArray(old) ? old : [], depth);
    const items = this.items(node, old.items, depth, old.items[0]);
    const elementType = old.items.length === 0 && items[0] !== undefined ? typeOf(items[0]) : old.elementType;
    if (elementType !== "described" && items.every((item) => typeOf(item) === elementType)) {
      return { ...old, elementType, items };
    }
    return refuse(`${PART} is an AMQP array of ${elementType}, so it cannot be ${excerpt(sourceOf(this.text, node))}.`);
  }

  private entries(node: Node, old: AmqpValue, depth: number): MapEntry[] {
    // Keys of different types may be spelt alike, so each spelling has its entries in reverse order.
    const known = new Map<string, MapEntry[]>();
    for (const entry of isTagged(old) && old.type === "map" ? old.entries.toReversed() : []) {
      const spelling = toJsonKey(entry[0]);
      known
        .set(spelling, known.get(spelling) ?? [])
        .get(spelling)
        ?.push(entry);
    }
    return membersOf(node).map(([name, member]) => {
      const [key, value] = known.get(JSON.stringify(name))?.pop() ?? [name, null];
      return [key, this.value(member, value, depth + 1)];
    });
  }
}

function textLike(old: AmqpValue, text: string): AmqpValue {
  if (Buffer.isBuffer(old)) return fromBase64(`${PART}, '${excerpt(text)}',`, text);
  if (typeOf(old) === "symbol") return symbol(text);
  const was = toPropertyValue(old);
  if (was.type === "guid") return fromPropertyValue({ ...was, value: readOrRefuse(GUID, PART, text) });
  if (was.type === "dateTime") return fromPropertyValue({ ...was, value: readOrRefuse(TIME, PART, text) });
  return was.type === "string" && [...text].length === 1 ? fromPropertyValue({ ...was, value: text }) : text;
}

function numberLike(old: AmqpValue, source: string): AmqpValue {
  const was = toPropertyValue(old);
  const [, whole, fraction = ""] = /^(-?\d{1,20})(?:\.(\d{1,14}))?$/.exec(source) ?? [];
  if (whole !== undefined && typeOf(old).startsWith("decimal")) {
    const exact = { digits: BigInt(whole + fraction), scale: fraction.length };
    return fromPropertyValue({ type: "double", value: Number(source), exact });
  }
  if (was.type === "double" || /[.e]/i.test(source)) {
    return fromPropertyValue({ type: "double", value: readOrRefuse(NUMBER, PART, source) }, old);
  }
  const value = whole === undefined ? null : BigInt(whole);
  if (value !== null && fitsInteger("long", value)) return fromPropertyValue({ type: "integer", value }, old);
  if (value !== null && fitsInteger("ulong", value)) return { type: "ulong", value };
  return refuse(`${PART} cannot be ${excerpt(source)}: a whole number has at most 64 bits.`);
}
