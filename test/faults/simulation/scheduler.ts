import { NamespaceClocks } from "../../../src/base/namespace-clocks.ts";
import type { Clock, Runtime, Timer } from "../../../src/base/runtime.ts";
import type { Dice } from "../workload/dice.ts";

const START_MS = Date.UTC(2030, 0, 1);

class Task implements Timer {
  order = 0;

  constructor(
    public atMs: number,
    readonly process: SimulatedProcess | null,
    public work: (() => void) | null,
  ) {}

  cancel() {
    this.work = null;
  }

  precedes(other: Task) {
    return this.atMs < other.atMs || (this.atMs === other.atMs && this.order < other.order);
  }
}

/** The only source of time. It runs one task at a time, and then every promise that the task has settled. */
export class Scheduler {
  nowMs = START_MS;
  private readonly heap: Task[] = [];
  private lastOrder = 0;

  /** A task of a process waits while that is paused, and is dropped if it has ended. */
  after(delayMs: number, work: () => void, process: SimulatedProcess | null = null): Timer {
    const task = new Task(this.nowMs + Math.max(0, delayMs), process, work);
    this.push(task);
    return task;
  }

  /** The time, made a little later than at the last call, so that a history shows which of two events came first. */
  tick() {
    this.nowMs += 0.001;
    return this.nowMs;
  }

  sleep(delayMs: number) {
    return new Promise<void>((resolve) => this.after(delayMs, resolve));
  }

  /** Lets time pass until the story ends. Rejects if a task throws, as that would end a real process. */
  run<T>(story: Promise<T>, limitMs: number) {
    return new Promise<T>((resolve, reject) => {
      let isOver = false;
      void story.then(resolve, reject).finally(() => (isOver = true));
      // A tick that a microtask asks for comes after all other microtasks, and costs no system call.
      const stepSoon = () => process.nextTick(step);
      const step = () => {
        if (isOver) return;
        try {
          if (this.nowMs > START_MS + limitMs) throw new Error("The simulation did not end in time.");
          this.runNext();
          void Promise.resolve().then(stepSoon);
        } catch (error) {
          reject(error);
        }
      };
      void Promise.resolve().then(stepSoon);
    });
  }

  private runNext() {
    for (;;) {
      const task = this.pop();
      if (task.work === null || task.process?.hasEnded) continue;
      this.nowMs = Math.max(this.nowMs, task.atMs);
      if (task.process === null || task.process.pausedUntilMs <= task.atMs) return task.work();
      task.atMs = task.process.pausedUntilMs;
      this.push(task);
    }
  }

  private push(task: Task) {
    const { heap } = this;
    task.order = ++this.lastOrder;
    let index = heap.length;
    for (let parent = (index - 1) >> 1; index > 0 && task.precedes(heap[parent]!); parent = (index - 1) >> 1) {
      heap[index] = heap[parent]!;
      index = parent;
    }
    heap[index] = task;
  }

  private pop() {
    const { heap } = this;
    const [first, last] = [heap[0], heap.pop()];
    if (first === undefined || last === undefined) throw new Error("The simulation has nothing left to run.");
    if (heap.length === 0) return first;
    let index = 0;
    for (let child = 1; child < heap.length; child = 2 * index + 1) {
      if (child + 1 < heap.length && heap[child + 1]!.precedes(heap[child]!)) child++;
      if (!heap[child]!.precedes(last)) break;
      heap[index] = heap[child]!;
      index = child;
    }
    heap[index] = last;
    return first;
  }
}

/** One life of a node. */
export class SimulatedProcess implements Runtime {
  readonly messageClock: Clock;
  readonly namespaceClocks: NamespaceClocks;
  readonly steadyClock: Clock;
  hasEnded = false;
  pausedUntilMs = 0;

  constructor(
    readonly name: string,
    private readonly scheduler: Scheduler,
    readonly random: Dice,
    /** How far its machine's clock is ahead. */
    private readonly skewMs = 0,
  ) {
    const originMs = scheduler.nowMs - random.whole(0, 1_000_000);
    // As on a real machine, a timer is never exactly on time.
    const after = (delayMs: number, work: () => void) => scheduler.after(delayMs + 0.01, work, this);
    this.messageClock = { nowMs: () => scheduler.nowMs + skewMs, after };
    this.namespaceClocks = new NamespaceClocks(this.messageClock);
    this.steadyClock = { nowMs: () => scheduler.nowMs - originMs, after };
  }

  wallTimeMs() {
    return Math.floor(this.scheduler.nowMs + this.skewMs);
  }

  defer(work: () => void) {
    this.scheduler.after(0.01, work, this);
  }
}
