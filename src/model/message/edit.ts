import { UINT_MAX } from "../../amqp/codec/codes.ts";
import { valueAt } from "../../amqp/codec/decode.ts";
import { encode } from "../../amqp/codec/encode.ts";
import { forEachEntry, textAt } from "../../amqp/codec/scan.ts";
import { type AmqpValue, symbol, timestamp, uint } from "../../amqp/codec/values.ts";
import { CORRELATION_FIELDS } from "../definitions.ts";
import type { MessageEdit, MessageProperties, PropertyPatch, PropertyValue } from "../properties.ts";
import { replaceBody } from "./body.ts";
import { Annotation, HeaderField, locateSections, PropertyField } from "./layout.ts";
import { fromPropertyValue } from "./property-values.ts";
import { type EntryChanges, type FieldChanges, type MessageChanges, rewriteMessage } from "./rewrite.ts";

export function editMessage(bytes: Buffer, edit: MessageEdit): Buffer {
  return rewriteMessage(bytes, changesOf(bytes, edit));
}

export function patchMessage(bytes: Buffer, patch: PropertyPatch): Buffer {
  return patch.length === 0 ? bytes : rewriteMessage(bytes, { application: new Map(patch) });
}

export function textPatch(entries: ReadonlyArray<readonly [string, string]>): PropertyPatch {
  return entries.map(([name, text]) => [name, encode(text)]);
}

export function withDeadLetterSource(bytes: Buffer, source: string): Buffer {
  return rewriteMessage(bytes, { annotations: new Map([[Annotation.deadLetterSource, encode(source)]]) });
}

export function withoutSchedule(bytes: Buffer): Buffer {
  return rewriteMessage(bytes, { annotations: new Map([[Annotation.scheduledAt, null]]) });
}

/** A new message with one data section. Like any other from a client, it has yet to be normalized. */
export function buildMessage(properties: MessageProperties, body: Buffer): Buffer {
  const bare = replaceBody(Buffer.alloc(0), body);
  const { fields, application, timeToLiveMs, scheduledAtMs } = properties;
  const changes = changesOf(bare, { fields, application, timeToLiveMs: timeToLiveMs ?? undefined });
  if (scheduledAtMs !== null) {
    changes.annotations ??= new Map();
    changes.annotations.set(Annotation.scheduledAt, encode(timestamp(scheduledAtMs)));
  }
  return rewriteMessage(bare, changes);
}

function changesOf(bytes: Buffer, { fields = {}, timeToLiveMs, application }: MessageEdit): MessageChanges {
  const header: FieldChanges = [];
  const properties: FieldChanges = [];
  const annotations: EntryChanges = new Map();
  for (const name of CORRELATION_FIELDS) {
    const text = fields[name];
    if (text !== undefined) properties[PropertyField[name]] = text && name === "contentType" ? symbol(text) : text;
  }
  for (const name of ["partitionKey", "viaPartitionKey"] as const) {
    const text = fields[name];
    if (text !== undefined) annotations.set(Annotation[name], text === null ? null : encode(text));
  }
  if (timeToLiveMs !== undefined) {
    header[HeaderField.timeToLive] = uint(Math.min(Math.max(1, Math.round(timeToLiveMs)), UINT_MAX));
    const overflows = timeToLiveMs >= UINT_MAX;
    properties[PropertyField.creationTime] = overflows ? timestamp(0) : null;
    properties[PropertyField.absoluteExpiryTime] = overflows ? timestamp(Math.round(timeToLiveMs)) : null;
  }
  return {
    header,
    properties,
    annotations: annotations.size > 0 ? annotations : undefined,
    application: application && applicationChanges(bytes, application),
  };
}

function applicationChanges(bytes: Buffer, edits: ReadonlyMap<string, PropertyValue | null>): EntryChanges {
  const replaced = new Map<string, AmqpValue>();
  forEachEntry(bytes, locateSections(bytes).application, (key, value) => {
    const name = textAt(bytes, key) ?? "";
    if (edits.has(name)) replaced.set(name, valueAt(bytes, value));
  });
  const changes: EntryChanges = new Map();
  for (const [name, value] of edits) changes.set(name, value && encode(fromPropertyValue(value, replaced.get(name))));
  return changes;
}
