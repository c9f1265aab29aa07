import { NotReady } from "../messaging/context.ts";
import type { Fragment } from "../messaging/fragment.ts";
import type { Stream } from "../messaging/outbox.ts";
import type { Pack } from "../messaging/packs.ts";
import type { TransferBatch } from "../model/commands.ts";
import { DamagedStoreError } from "../store/messaging-store.ts";
import { type Runner, unpin } from "./runner.ts";

const RETRY_MS = 500;
const RETRY_AFTER_DAMAGE_MS = 60_000;

/**
 * A fragment's background work: activating, expiring, forwarding, pumping transfers, merging packs, emptying what was
 * deleted. Each chore waits by itself, and none holds up a command.
 */
export class Chores {
  /** Keyed by a chore's name, or by the queue or stream that it works on. */
  private readonly paused = new Set<unknown>();

  constructor(private readonly runner: Runner) {}

  run(): void {
    const { fragment } = this.runner;
    if (fragment === null || fragment.erased) return;
    this.attempt("activate", () => fragment.activateSome());
    this.attempt("fanOut", () => fragment.fanOut.copySome());
    this.attempt("expire", () => fragment.expireSome());
    for (const queue of [...fragment.forwarding.waitingQueues()]) {
      this.attempt(queue, () => fragment.forwarding.bindSome(queue));
    }
    for (const stream of fragment.outbox.busy) this.attempt(stream, () => this.pump(fragment, stream));
    this.attempt("compact", () => fragment.compactSome());
    this.attempt("clear", () => fragment.retirement.clearSome());
    if (fragment.erased) this.runner.resume();
  }

  /** `work` says whether it has more to do. */
  private attempt(key: unknown, work: () => boolean): void {
    const { runner } = this;
    const { container } = runner;
    if (this.paused.has(key) || runner.fragment?.erased) return;
    try {
      if (work()) runner.wantChores();
    } catch (thrown) {
      if (!(thrown instanceof NotReady)) throw thrown;
      const pinned: Pack[] = [];
      this.paused.add(key);
      runner.meet(thrown.need, pinned).then(
        () => {
          this.paused.delete(key);
          container.act(() => this.attempt(key, work));
          unpin(pinned);
        },
        (cause: unknown) => {
          unpin(pinned);
          if (cause instanceof DamagedStoreError) container.reportDamage(cause);
          else
            container.services.logger.warn({ err: cause, ...runner.scope }, "Background work is waiting for a store");
          this.resumeLater(key, cause instanceof DamagedStoreError ? RETRY_AFTER_DAMAGE_MS : RETRY_MS);
        },
      );
    }
  }

  private resumeLater(key: unknown, delayMs: number): void {
    this.paused.add(key);
    this.runner.container.after(delayMs, () => {
      this.paused.delete(key);
      this.runner.wantChores();
    });
  }

  /** One request at a time for each stream. The target knows a repeat, so an unknown outcome is simply tried again. */
  private pump(fragment: Fragment, stream: Stream): boolean {
    const { container, scope } = this.runner;
    const { outbox } = fragment;
    const batches: TransferBatch[] = outbox.nextRequest(stream);
    if (batches.length === 0) return stream.pending.length > 0;
    this.paused.add(stream);
    const command = { kind: "transfer", entity: stream.target, streamId: scope.fragment, batches } as const;
    container.services.router.submit(stream.target.container, command, (result) =>
      container.act(() => {
        if (result.ok) {
          this.paused.delete(stream);
          outbox.resolve(stream, batches, result.value);
          return;
        }
        if (result.error.kind === "entityNotFound") outbox.targetGone(stream, batches, result.error);
        this.resumeLater(stream, RETRY_MS);
      }),
    );
    return false;
  }
}
