import type { IncomingMessage } from "node:http";
import { RefusalError } from "../../model/errors.ts";
import { FOREVER_MS } from "../../model/limits.ts";
import { buildMessage, checkBatchCount } from "../../model/message/index.ts";
import { excerpt } from "../../model/names.ts";
import type { MessageProperties, PropertyValue, TextField } from "../../model/properties.ts";
import { headerText, isPropertyHeader, parseHeaderValue, parseHttpDate, textValue } from "./header-values.ts";

type JsonObject = Readonly<Record<string, unknown>>;

const BATCH_CONTENT_TYPE = /^application\/vnd\.microsoft\.servicebus\.json\s*(;|$)/i;
const ISO_TIME = /^\d{4}-\d{2}-\d{2}T\d{2}:\d{2}(?::\d{2}(?:\.\d+)?)?(Z|[+-]\d{2}:\d{2})?$/;
const TIME_SPAN = /^(?:(\d+)\.)?(\d{1,2}):(\d{2}):(\d{2}(?:\.\d+)?)$/;

/** The text fields of the BrokerProperties header, in both directions. */
export const BROKER_FIELDS: ReadonlyArray<readonly [name: string, field: TextField]> = [
  ["MessageId", "messageId"],
  ["CorrelationId", "correlationId"],
  ["SessionId", "sessionId"],
  ["Label", "subject"],
  ["To", "to"],
  ["ReplyTo", "replyTo"],
  ["ReplyToSessionId", "replyToSessionId"],
  ["PartitionKey", "partitionKey"],
];

/** The messages of a send request, not yet normalized. */
export function messagesOf(request: IncomingMessage, body: Buffer): Buffer[] {
  const contentType = request.headers["content-type"];
  if (BATCH_CONTENT_TYPE.test(contentType ?? "")) return batchOf(body);
  const application = new Map<string, PropertyValue>();
  let broker: JsonObject = {};
  // Only the raw headers keep the case of property names.
  for (let index = 0; index < request.rawHeaders.length; index += 2) {
    const name = request.rawHeaders[index] ?? "";
    const text = headerText(request.rawHeaders[index + 1] ?? "");
    if (name.toLowerCase() === "brokerproperties") broker = objectOf(parseJson(text, name), name);
    else if (isPropertyHeader(name)) application.set(name, parseHeaderValue(text));
  }
  return [buildMessage(propertiesOf({ ...broker, ContentType: contentType ?? broker.ContentType }, application), body)];
}

function batchOf(body: Buffer): Buffer[] {
  const entries = parseJson(body.toString().replace(/^\ufeff/, ""), "The batch");
  if (!Array.isArray(entries) || entries.length === 0) throw malformed("A batch must be a JSON array of messages.");
  checkBatchCount(entries.length);
  return entries.map((each: unknown, index) => {
    const entry = objectOf(each, `Message ${index} of the batch`);
    if (typeof entry.Body !== "string") throw malformed(`Message ${index} of the batch needs a string as its Body.`);
    const user = Object.entries(objectOf(entry.UserProperties ?? {}, "UserProperties"));
    const application = new Map(user.map(([name, value]) => [name, userValue(name, value)]));
    const broker = objectOf(entry.BrokerProperties ?? {}, "BrokerProperties");
    return buildMessage(propertiesOf(broker, application), Buffer.from(entry.Body));
  });
}

function propertiesOf(broker: JsonObject, application: MessageProperties["application"]): MessageProperties {
  const fields: Partial<Record<TextField, string>> = {};
  for (const [name, field] of [...BROKER_FIELDS, ["ContentType", "contentType"] as const]) {
    const value = broker[name] ?? null;
    if (typeof value === "string") fields[field] = value;
    else if (value !== null) throw malformed(`${name} in BrokerProperties must be a string.`);
  }
  const timeToLive = broker.TimeToLive ?? broker.TimeToLiveTimeSpan ?? null;
  const scheduledAt = broker.ScheduledEnqueueTimeUtc ?? null;
  return {
    fields,
    application,
    timeToLiveMs: timeToLive === null ? null : timeToLiveMsOf(timeToLive),
    scheduledAtMs: scheduledAt === null ? null : scheduledAtMsOf(scheduledAt),
  };
}

function timeToLiveMsOf(value: unknown): number {
  const span = typeof value === "string" ? TIME_SPAN.exec(value) : null;
  const seconds =
    span === null
      ? Number(typeof value === "number" || typeof value === "string" ? value : Number.NaN)
      : [86_400, 3_600, 60, 1].reduce((sum, unit, index) => sum + unit * Number(span[index + 1] ?? 0), 0);
  if (!(seconds > 0)) throw malformed("TimeToLive must be a positive number of seconds, or of the form d.hh:mm:ss.");
  return Math.min(seconds * 1000, FOREVER_MS);
}

function scheduledAtMsOf(value: unknown): number {
  const text = typeof value === "string" ? value : "";
  const iso = ISO_TIME.exec(text);
  const timeMs = iso === null ? parseHttpDate(text) : Date.parse(iso[1] === undefined ? `${text}Z` : text);
  if (timeMs !== null && !Number.isNaN(timeMs)) return timeMs;
  throw malformed("ScheduledEnqueueTimeUtc must be a date such as 'Wed, 02 Jan 2030 03:04:05 GMT', or in ISO 8601.");
}

function userValue(name: string, value: unknown): PropertyValue {
  if (value === null) return { type: "null" };
  if (typeof value === "string") return textValue(value);
  if (typeof value === "boolean") return { type: "boolean", value };
  if (typeof value !== "number") throw malformed(`The property '${excerpt(name)}' cannot be an object or an array.`);
  return Number.isSafeInteger(value) ? { type: "integer", value: BigInt(value) } : { type: "double", value };
}

function parseJson(text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw malformed(`${what} is not valid JSON.`);
  }
}

function objectOf(value: unknown, what: string): JsonObject {
  if (typeof value === "object" && value !== null && !Array.isArray(value)) return value as JsonObject;
  throw malformed(`${what} must be a JSON object.`);
}

function malformed(message: string): RefusalError {
  return new RefusalError("badArgument", message);
}
