import type { Administration, Entity } from "./entities.ts";
import type { Tally } from "./tally.ts";

/** Added to the owner's value, which a bridge that starts after a kill can then read from the last digits. */
const RAISE = 1_234_000_000;
/** A limit this high is left as it is. */
const HIGH = 1_000_000;

const isRaised = (count: number): boolean => count > RAISE && count < RAISE + HIGH;

/**
 * A lock that a killed bridge leaves behind counts as a failed delivery, and the last one would make a dead letter of
 * the message, out of its session's order and perhaps forwarded. So the source's MaxDeliveryCount is out of reach
 * for as long as the bridge may have locks there.
 */
export class DeliveryLimit {
  private hasRaised = false;
  private mayBeRaised: boolean;
  private strayLocksEndAtMs = 0;

  constructor(
    private readonly source: Administration,
    private readonly entity: Entity,
    private readonly tally: Tally,
    private readonly onRaised: () => void,
  ) {
    this.mayBeRaised = isRaised(entity.settings.maxDeliveryCount ?? 0);
    if (this.mayBeRaised) this.expectStrayLocks();
  }

  /** A source that refuses is still emptied. */
  async raise(): Promise<void> {
    if (this.hasRaised) return;
    this.mayBeRaised = true;
    try {
      if (await this.change((count) => (count < HIGH ? count + RAISE : count))) this.onRaised();
      this.hasRaised = true;
    } catch (error) {
      const risk = "MaxDeliveryCount could not be raised at the source, so a kill may make dead letters.";
      this.tally.changed(`${risk} ${(error as Error).message}`);
    }
  }

  /** Locks may have been left that nobody will settle. */
  expectStrayLocks(): void {
    this.strayLocksEndAtMs = Date.now() + this.entity.lockDurationMs;
  }

  sawNoLocks(): void {
    this.strayLocksEndAtMs = 0;
  }

  async restore(): Promise<void> {
    if (!this.mayBeRaised) return;
    const stays = "MaxDeliveryCount stays raised at the source until the bridge is run again.";
    if (Date.now() < this.strayLocksEndAtMs) this.tally.changed(`${stays} Locks may have yet to lapse.`);
    else
      await this.change((count) => (isRaised(count) ? count - RAISE : count)).catch((error: Error) =>
        this.tally.changed(`${stays} ${error.message}`),
      );
  }

  /** Says whether it has changed. The description is read afresh, since an update replaces all of it. */
  private async change(changed: (count: number) => number): Promise<boolean> {
    const { path } = this.entity;
    const description = (await this.source.find(path))?.description;
    const count = Number(description?.word("MaxDeliveryCount") ?? HIGH);
    if (description === undefined || changed(count) === count) return false;
    await this.source.update(path, description, { MaxDeliveryCount: String(changed(count)) });
    return true;
  }
}
