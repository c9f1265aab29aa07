import { valueAt } from "../amqp/codec/decode.ts";
import { Descriptor } from "../amqp/codec/descriptors.ts";
import { ABSENT, fieldAt, textAt } from "../amqp/codec/scan.ts";
import { type AmqpValue, asMembers } from "../amqp/codec/values.ts";
import { DESCRIPTOR_BYTES, locateSections, PropertyField, sectionCode } from "./layout.ts";
import { canonicalSections } from "./sections.ts";

/** A message that is addressed to the server itself, or is its reply, and so is decoded whole. */
export interface ValueMessage {
  readonly messageId: AmqpValue;
  readonly correlationId: AmqpValue;
  readonly replyTo: string | null;
  readonly properties: ReadonlyMap<string, AmqpValue>;
  /** Null unless the body is an amqp-value. */
  readonly body: AmqpValue;
}

export function readValueMessage(incoming: Buffer): ValueMessage {
  const bytes = canonicalSections(incoming);
  const { properties, application, body } = locateSections(bytes);
  const optional = (offset: number): AmqpValue => (offset === ABSENT ? null : valueAt(bytes, offset));
  const hasValue = body < bytes.length && sectionCode(bytes, body) === Descriptor.amqpValue;
  return {
    messageId: optional(fieldAt(bytes, properties, PropertyField.messageId)),
    correlationId: optional(fieldAt(bytes, properties, PropertyField.correlationId)),
    replyTo: textAt(bytes, fieldAt(bytes, properties, PropertyField.replyTo)),
    properties: asMembers(optional(application)),
    body: hasValue ? valueAt(bytes, body + DESCRIPTOR_BYTES) : null,
  };
}
