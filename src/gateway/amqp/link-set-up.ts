import type { Clock } from "../../base/runtime.ts";

const QUIET_MS = 200;

/** Whether a client is half-way through opening a link, which takes a token, a session and an attach in turn. */
export class LinkSetUp {
  private lastStepAtMs: number;
  private tokensWithoutLink = 0;

  constructor(private readonly clock: Clock) {
    this.lastStepAtMs = clock.nowMs();
  }

  /** It has not lately connected, shown a token, or opened or closed a link. */
  get isQuiet(): boolean {
    return this.clock.nowMs() - this.lastStepAtMs >= QUIET_MS;
  }

  /** Each token has been followed by its link, though the next may be on its way. */
  get isBetweenLinks(): boolean {
    return this.tokensWithoutLink === 0;
  }

  tokenShown(): void {
    // No link follows a renewal.
    if (this.isQuiet) this.tokensWithoutLink = 0;
    this.tokensWithoutLink++;
    this.step();
  }

  linkAsked(): void {
    this.tokensWithoutLink = Math.max(0, this.tokensWithoutLink - 1);
  }

  step(): void {
    this.lastStepAtMs = this.clock.nowMs();
  }
}
