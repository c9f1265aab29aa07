import { decode } from "../../../src/amqp/codec/decode.ts";
import { encode } from "../../../src/amqp/codec/encode.ts";
import { valueEnd } from "../../../src/amqp/codec/scan.ts";
import {
  type AmqpValue,
  asDescribed,
  asItems,
  asMembers,
  stringMap,
  symbolMap,
} from "../../../src/amqp/codec/values.ts";
import { composite, type Name, nameOf } from "./wire.ts";

const PROPERTY_NAMES = [
  "messageId",
  "userId",
  "to",
  "subject",
  "replyTo",
  "correlationId",
  "contentType",
  "contentEncoding",
  "absoluteExpiryTime",
  "creationTime",
  "groupId",
  "groupSequence",
  "replyToGroupId",
] as const;

type Properties = Partial<Record<(typeof PROPERTY_NAMES)[number], AmqpValue>>;
type Members = Record<string, AmqpValue>;

export interface MessageParts {
  header?: AmqpValue[];
  deliveryAnnotations?: Members;
  annotations?: Members;
  properties?: Properties;
  application?: Members;
  value?: AmqpValue;
}

export function sections(...parts: Array<readonly [Name, AmqpValue]>) {
  return Buffer.concat(parts.map(([name, value]) => encode(composite(name, value))));
}

/** With a data section, unless `parts` has a value. */
export function message(body: string | Buffer = "", parts: MessageParts = {}) {
  const { header, deliveryAnnotations, annotations, properties, application, value } = parts;
  const all: Array<readonly [Name, AmqpValue | undefined]> = [
    ["header", header],
    ["deliveryAnnotations", deliveryAnnotations && symbolMap(deliveryAnnotations)],
    ["messageAnnotations", annotations && symbolMap(annotations)],
    ["properties", properties && PROPERTY_NAMES.map((name) => properties[name] ?? null)],
    ["applicationProperties", application && stringMap(application)],
    value === undefined ? ["data", Buffer.from(body)] : ["amqpValue", value],
  ];
  return sections(...all.filter((part): part is [Name, AmqpValue] => part[1] !== undefined));
}

export function batch(messages: Buffer[]) {
  return sections(...messages.map((bytes) => ["data", bytes] as const));
}

export const BATCH_FORMAT = 0x80013700;

export function parseMessage(bytes: Buffer) {
  const all: Array<readonly [Name, AmqpValue]> = [];
  for (let offset = 0; offset < bytes.length; offset = valueEnd(bytes, offset)) {
    const section = decode(bytes.subarray(offset, valueEnd(bytes, offset)));
    all.push([nameOf(section)!, asDescribed(section)!.value]);
  }
  const section = (name: Name) => all.find(([found]) => found === name)?.[1];
  const members = (name: Name) => Object.fromEntries(asMembers(section(name)));
  const fields = asItems(section("properties")) ?? [];
  const data = Buffer.concat(all.flatMap(([name, value]) => (name === "data" ? [value as Buffer] : [])));
  return {
    all,
    section,
    header: asItems(section("header")) ?? [],
    deliveryAnnotations: members("deliveryAnnotations"),
    annotations: members("messageAnnotations"),
    properties: Object.fromEntries(PROPERTY_NAMES.map((name, index) => [name, fields[index] ?? null])) as Properties,
    application: members("applicationProperties"),
    value: section("amqpValue"),
    data,
    get text() {
      return data.toString();
    },
  };
}
