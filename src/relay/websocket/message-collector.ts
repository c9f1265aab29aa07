/** Puts the parts of one small message together. */
export class MessageCollector {
  private parts: Buffer[] = [];
  private length = 0;

  constructor(private readonly maxBytes: number) {}

  get overflowed(): boolean {
    return this.length > this.maxBytes;
  }

  /** Past the limit, parts are counted and dropped. */
  add(part: Buffer): void {
    this.length += part.length;
    // A copy, so that a few bytes do not keep a whole chunk alive.
    if (part.length > 0 && !this.overflowed) this.parts.push(Buffer.from(part));
  }

  /** The message, or null if it was too long. The collector is then ready for the next. */
  take(): Buffer | null {
    const message = this.overflowed ? null : Buffer.concat(this.parts);
    this.parts = [];
    this.length = 0;
    return message;
  }
}
