import type { Context } from "../context.ts";
import { Job, STAGE } from "../job.ts";
import type { Message } from "../storage/message.ts";
import { readableTogether } from "../storage/message-bytes.ts";
import type { PackSet } from "../storage/pack-set.ts";
import type { Reading } from "./reading.ts";

/** Names old messages after something has happened to them that did not read their bytes, as an expiry or a purge. */
export class LateNames {
  private readonly waiting: Message[] = [];
  private doneCount = 0;
  private readonly job: Job;

  constructor(
    private readonly context: Context,
    private readonly packSet: PackSet,
  ) {
    this.job = new Job(context.host, () => this.nameSome(), STAGE.applyingChanges);
  }

  /** All that could add to them must wait. */
  get areTooMany(): boolean {
    return this.waiting.length >= this.context.budget.batch;
  }

  add(message: Message): void {
    this.waiting.push(message.with({ patches: [] }));
    this.job.soon();
  }

  /** Waits until those added so far have been named. */
  *caughtUp(): Reading<void> {
    const end = this.doneCount + this.waiting.length;
    while (this.doneCount < end) yield { kind: "turn" };
  }

  private nameSome(): boolean {
    const { packSet } = this;
    const { budget, history } = this.context;
    const next = readableTogether(this.waiting.slice(0, budget.batch), budget.limits.bytes);
    const bodies = history === null ? [] : next.map(({ body }) => body);
    // The history may have let go of a pack meanwhile.
    const uses = packSet.usage.of([...new Set(bodies.map(({ pack }) => pack))]);
    const held = new Set(uses.flatMap((use) => (use && use.usedBytes + use.keptBytes > 0 ? use.id : [])));
    const readable = bodies.filter(({ pack }) => held.has(pack));
    packSet.require(readable);
    for (const body of readable) history?.name(body, packSet.read(body));
    budget.rows += next.length;
    this.doneCount += this.waiting.splice(0, next.length).length;
    return this.waiting.length > 0;
  }
}
