import { setImmediate } from "node:timers/promises";
import { RefusalError } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import { decodeText } from "../../text/decode-text.ts";
import type { Duplicate, ImportDone, ImportProgress, SendOutcome } from "../types.ts";
import { atLine, type FileMessage, readMessageFile } from "./message-file.ts";
import { messageFromJson } from "./message-json.ts";

/** A batch must fit within the entity's size limit for one message, and that is 256 KiB unless it was changed. */
const BATCH_BYTES = 128 * 1024;
const BATCH_MESSAGES = 500;

export interface ReadyMessage extends FileMessage {
  readonly bytes: Buffer;
}

export interface ImportOptions {
  readonly entity: string;
  readonly newMessageId: () => string;
  /** Gives every message a new id, and not only those that have none. */
  readonly replacesIds: boolean;
  /** Ends it early, with a progress that is exact in place of `done`. */
  readonly stop: AbortSignal;
  /** All or none. */
  readonly send: (batch: readonly ReadyMessage[]) => Promise<SendOutcome>;
}

/**
 * Reads the whole file before it sends anything, so that a bad line costs nothing. A batch that is refused for what is
 * in it is tried a message at a time, which finds the line, and lets messages of different partitions through.
 */
export async function* importFile(
  bytes: Buffer,
  options: ImportOptions,
): AsyncGenerator<Duplicate | ImportProgress | ImportDone> {
  const { entity, stop, send } = options;
  const tally = { scanned: 0, matched: 0, changed: 0, total: 0, duplicates: 0, unrouted: 0, unconfirmed: 0 };
  const file = decodeText(bytes);
  try {
    for (const batch of batchesOf(file, options)) {
      tally.total += batch.length;
      await setImmediate();
      if (stop.aborted) return yield { type: "progress", ...tally };
    }
  } catch (error) {
    if (!(error instanceof RefusalError)) throw error;
    throw new RefusalError(error.kind, `${error.message} Nothing was sent to '${excerpt(entity)}'.`);
  }
  async function* sendAll(batch: readonly ReadyMessage[]): AsyncGenerator<Duplicate> {
    let outcome: SendOutcome;
    try {
      outcome = await send(batch);
    } catch (error) {
      if (!(error instanceof RefusalError)) throw error;
      if (batch.length > 1 && ["notAllowed", "messageTooLarge", "badArgument"].includes(error.kind)) {
        for (const message of batch) if (!stop.aborted) yield* sendAll([message]);
        return;
      }
      const dropped = tally.matched - tally.changed;
      const sent = `Sent to '${excerpt(entity)}' before that line: ${tally.matched} of ${tally.total}`;
      const ending = dropped === 0 ? "." : `, and ${dropped} of those dropped.`;
      throw new RefusalError(error.kind, `Line ${batch[0]?.line}: ${error.message} ${sent}${ending}`);
    }
    tally.scanned = tally.matched += batch.length;
    tally.changed += outcome.stored ?? batch.length;
    tally.duplicates += outcome.duplicates.length;
    tally.unrouted += outcome.unrouted.length;
    if (outcome.stored === null) tally.unconfirmed += batch.length;
    for (const position of outcome.duplicates) {
      const { line, message } = batch[position] as ReadyMessage;
      yield { type: "duplicate", line, message };
    }
  }
  for (const batch of batchesOf(file, options)) {
    if (stop.aborted) break;
    yield* sendAll(batch);
    yield { type: "progress", ...tally };
  }
  yield { type: tally.matched < tally.total ? "progress" : "done", ...tally };
}

function* batchesOf(file: Iterable<string>, { newMessageId, replacesIds }: ImportOptions): Generator<ReadyMessage[]> {
  let batch: ReadyMessage[] = [];
  let batchBytes = 0;
  for (const { line, message: written } of readMessageFile(file)) {
    const message = replacesIds ? { ...written, messageId: newMessageId() } : written;
    const bytes = atLine(line, () => messageFromJson(message, newMessageId));
    if (batch.length === BATCH_MESSAGES || (batch.length > 0 && batchBytes + bytes.length > BATCH_BYTES)) {
      yield batch;
      batch = [];
      batchBytes = 0;
    }
    batch.push({ line, message, bytes });
    batchBytes += bytes.length;
  }
  if (batch.length > 0) yield batch;
}
