import { Code, isBinary, isString } from "../amqp/codec/codes.ts";
import { valueAt } from "../amqp/codec/decode.ts";
import { Descriptor } from "../amqp/codec/descriptors.ts";
import { encode } from "../amqp/codec/encode.ts";
import { byteAt, contentAt, valueEnd } from "../amqp/codec/scan.ts";
import { type AmqpValue, asText, described, isTagged } from "../amqp/codec/values.ts";
import { Writer } from "../amqp/codec/writer.ts";
import { DESCRIPTOR_BYTES, locateSections, sectionCode } from "./layout.ts";
import { toPropertyValue } from "./property-values.ts";

export interface Body {
  readonly kind: "data" | "value" | "sequence";
  readonly bytes: Buffer;
}

/** The body for readers that do not speak AMQP. What is neither text nor binary is rendered as JSON. */
export function readBody(bytes: Buffer): Body {
  const { start, end } = bodySpan(bytes);
  const values = bodyContents(bytes, { start, end });
  const [first] = values;
  if (first === undefined || sectionCode(bytes, start) === Descriptor.data) {
    const parts = values.map((value) => contentAt(bytes, value));
    return { kind: "data", bytes: parts.length === 1 ? (parts[0] as Buffer) : Buffer.concat(parts) };
  }
  if (sectionCode(bytes, start) === Descriptor.amqpSequence) {
    return { kind: "sequence", bytes: Buffer.from(toJson(values.flatMap((value) => valueAt(bytes, value)))) };
  }
  const isOctets = isString(byteAt(bytes, first)) || isBinary(byteAt(bytes, first));
  return { kind: "value", bytes: isOctets ? contentAt(bytes, first) : Buffer.from(toJson(valueAt(bytes, first))) };
}

/** The same message with one data section for its body. */
export function replaceBody(bytes: Buffer, body: Buffer): Buffer {
  const { start, end } = bodySpan(bytes);
  const opening = new Writer();
  opening.descriptor(Descriptor.data);
  opening.sized(Code.binary8, body.length);
  return Buffer.concat([bytes.subarray(0, start), opening.written(), body, bytes.subarray(end)]);
}

/** What the sections of an AMQP value or sequence body hold: the one value, or each list. */
export function readBodyValues(bytes: Buffer): AmqpValue[] {
  return bodyContents(bytes).map((offset) => valueAt(bytes, offset));
}

/** The same message with a section of that kind for each of the values. */
export function replaceBodyValues(bytes: Buffer, kind: "value" | "sequence", values: readonly AmqpValue[]): Buffer {
  const { start, end } = bodySpan(bytes);
  const code = kind === "value" ? Descriptor.amqpValue : Descriptor.amqpSequence;
  const sections = values.map((value) => encode(described(code, value)));
  return Buffer.concat([bytes.subarray(0, start), ...sections, bytes.subarray(end)]);
}

/** Where the content of each of the body's sections starts. */
function bodyContents(bytes: Buffer, { start, end } = bodySpan(bytes)): number[] {
  const offsets: number[] = [];
  for (let offset = start; offset < end; offset = valueEnd(bytes, offset)) offsets.push(offset + DESCRIPTOR_BYTES);
  return offsets;
}

function bodySpan(bytes: Buffer): { start: number; end: number } {
  const start = locateSections(bytes).body;
  let end = start;
  while (end < bytes.length && sectionCode(bytes, end) !== Descriptor.footer) end = valueEnd(bytes, end);
  return { start, end };
}

/** Written by hand so that a long keeps all its digits. */
export function toJson(value: AmqpValue): string {
  if (Buffer.isBuffer(value)) return `"${value.toString("base64")}"`;
  if (Array.isArray(value)) return `[${value.map(toJson).join(",")}]`;
  if (!isTagged(value)) return JSON.stringify(value);
  if (value.type === "array") return toJson(value.items);
  if (value.type === "described") return toJson(value.value);
  if (value.type === "map") {
    return `{${value.entries.map(([key, member]) => `${toJsonKey(key)}:${toJson(member)}`).join(",")}}`;
  }
  const scalar = toPropertyValue(value);
  if (scalar.type === "integer") return scalar.value.toString();
  if (scalar.type === "dateTime") return JSON.stringify(new Date(scalar.value));
  return "value" in scalar ? JSON.stringify(scalar.value) : "null";
}

/** A collection as a key is not spelt out: quoting it at each level would double its length each time. */
export function toJsonKey(key: AmqpValue): string {
  const scalar = toPropertyValue(key);
  return JSON.stringify(asText(key) ?? ("value" in scalar ? String(scalar.value) : scalar.type));
}
