/** The client of containers that every front shares. Start from `Entities`. */
export type { Browser } from "./browser.ts";
export { COMPLETE, COMPLETE_UNAWAITED, type Completion, RELEASE } from "./command-batcher.ts";
export { EntityClient } from "./entity-client.ts";
export {
  LOCK_TOKEN_BYTES,
  type Lock,
  lockFromText,
  lockFromUuid,
  lockTokenText,
  lockTokenUuid,
  writeDeliveryTag,
} from "./lock-token.ts";
export type { Endpoint, MessageSource } from "./message-source.ts";
export type { ReceiveMode, Receiver, ReceiverListener, ReceiverOptions } from "./receiver.ts";
export type { Sender } from "./sender.ts";
export { type EntityStats, NO_STATS, sumFragments } from "./stats.ts";
export { ADMINISTRATION_COST } from "./throttle.ts";
export type { Transaction } from "./transaction.ts";
