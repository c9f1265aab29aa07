/** A message is its AMQP encoding. These functions read and change only the sections that they need. */
export { type Body, readBody, replaceBody } from "./body.ts";
export { encodeDelivery, writeDelivery } from "./delivery.ts";
export { buildMessage, editMessage, patchMessage, textPatch, withDeadLetterSource, withoutSchedule } from "./edit.ts";
export { BATCH_FORMAT, checkBatchCount, hasOversizedHeaders, normalizeMessage, splitBatch } from "./normalize.ts";
export { checkedPatch } from "./patch.ts";
export { fromPropertyValue, ticksOf, toPropertyValue } from "./property-values.ts";
export {
  type Envelope,
  type IdRanges,
  idRanges,
  readEnvelope,
  readMessageId,
  readProperties,
  readText,
} from "./read.ts";
export { readValueMessage, type ValueMessage } from "./value-message.ts";
