import type { Administration, Entity } from "./entities.ts";
import type { Tally } from "./tally.ts";

/** Added to the owner's value, which a bridge that starts after a kill can then read from the last digits. */
const RAISE = 1_234_000_000;
/** A limit this high is left as it is. */
const HIGH = 1_000_000;

/** What the entity's owner has set, whether or not a bridge has raised it. */
export function ownersDeliveryLimit(count: number): number {
  return count > RAISE && count < RAISE + HIGH ? count - RAISE : count;
}

/**
 * A lock that a killed bridge leaves behind counts as a failed delivery, and the last one would make a dead letter of
 * the message, out of its session's order and perhaps forwarded. So the source's MaxDeliveryCount is out of reach
 * for as long as the bridge may have locks there.
 */
export class DeliveryLimit {
  private hasRaised = false;
  private mayBeRaised: boolean;
  private strayLocksEndAtMs = 0;
  private ownersCount: number;

  /** With no `source`, the operator has forbidden changes. */
  constructor(
    private readonly source: Administration | null,
    private readonly entity: Entity,
    private readonly tally: Tally,
    private readonly say: (text: string) => void,
  ) {
    const count = entity.settings.maxDeliveryCount ?? 0;
    this.ownersCount = ownersDeliveryLimit(count);
    this.mayBeRaised = this.ownersCount !== count;
    if (this.mayBeRaised) this.expectStrayLocks();
  }

  /** A source that refuses is still emptied. */
  async raise(): Promise<void> {
    if (this.hasRaised || this.source === null) return;
    this.mayBeRaised = true;
    try {
      if (await this.change(this.source, (count) => (count < HIGH ? count + RAISE : count))) {
        this.say(
          `MaxDeliveryCount is raised from ${this.ownersCount} at the source until the bridge ends, so that a kill ` +
            "makes no dead letters. --keep-source-settings forbids this.",
        );
      }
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
    const { source, tally } = this;
    if (!this.mayBeRaised) return;
    const stays = `MaxDeliveryCount stays raised at the source. Set it to ${this.ownersCount}, or run the bridge again`;
    try {
      if (source === null) tally.changed(`${stays} without --keep-source-settings.`);
      else if (Date.now() < this.strayLocksEndAtMs) tally.changed(`${stays}. Locks may have yet to lapse.`);
      else if (await this.change(source, ownersDeliveryLimit))
        this.say(`MaxDeliveryCount is ${this.ownersCount} again at the source.`);
    } catch (error) {
      tally.left(`${stays}. ${(error as Error).message}`);
    }
  }

  /** Says whether it has changed. The description is read afresh, since an update replaces all of it. */
  private async change(source: Administration, changed: (count: number) => number): Promise<boolean> {
    const { path } = this.entity;
    const description = (await source.find(path))?.description;
    const count = Number(description?.word("MaxDeliveryCount") ?? HIGH);
    if (description === undefined || changed(count) === count) return false;
    this.ownersCount = ownersDeliveryLimit(count);
    await source.update(path, description, { MaxDeliveryCount: String(changed(count)) });
    return true;
  }
}
