const MOST_REMARKS = 200;

/** What the bridge has done for one entity, and all that it had to say of it. */
export class Tally {
  /** What the target has taken. Dead letters are counted apart, whatever their state. */
  readonly moved = { active: 0, scheduled: 0, deferred: 0, deadLetters: 0, sessionStates: 0 };
  /** Of those messages, how many the target already had from an earlier attempt. */
  alreadyThere = 0;
  /** Messages that a plain target may have got twice. */
  mayBeDoubled = 0;
  /** What could not be kept as it was. */
  readonly changes = new Set<string>();
  /** Why something stays at the source. */
  readonly problems = new Set<string>();

  constructor(private readonly say: (text: string) => void) {}

  get messageCount(): number {
    const { active, scheduled, deferred, deadLetters } = this.moved;
    return active + scheduled + deferred + deadLetters;
  }

  changed(text: string): void {
    this.sayOnce(this.changes, text);
  }

  left(text: string): void {
    this.sayOnce(this.problems, text);
  }

  private sayOnce(said: Set<string>, text: string): void {
    if (said.has(text) || said.size >= MOST_REMARKS) return;
    said.add(text);
    this.say(text);
  }
}
