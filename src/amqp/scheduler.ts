export interface Timer {
  cancel(): void;
}

/** What a connection needs from the event loop. */
export interface Scheduler {
  readonly steadyClock: {
    nowMs(): number;
    after(delayMs: number, callback: () => void): Timer;
  };
  /** Calls back after the input that is already waiting has been read. */
  defer(callback: () => void): void;
}
