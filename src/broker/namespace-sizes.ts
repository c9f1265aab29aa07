/** Bytes by namespace. */
export type Sizes = ReadonlyArray<readonly [namespace: string, bytes: number]>;

/** What a broker's containers hold of the namespaces that have a limit. */
export type SizeReport = ReadonlyArray<readonly [container: number, sizes: Sizes]>;

/** A namespace that has grown or shrunk here by this part of its limit is worth telling the other brokers of at once. */
const NOTABLE_PART = 0.01;

interface Limited {
  readonly limitBytes: number;
  usedBytes: number;
  unreportedBytes: number;
}

/**
 * How large the namespaces that have a size limit are: exactly for this broker's containers, and as last reported for the
 * others. Sizes are kept by container, so one that moves or fails over counts once all the while.
 */
export class NamespaceSizes {
  /** Called in the middle of a container's work. */
  onNotableChange: () => void = () => {};
  private limited = new Map<string, Limited>();
  private readonly byContainer = new Map<number, Map<string, number>>();
  /** The containers that are loaded here, each with what measures its fragments. */
  private readonly loaded = new Map<number, () => Sizes>();

  setLimits(limits: Sizes): void {
    const isSame = limits.every(([namespace, bytes]) => this.limited.get(namespace)?.limitBytes === bytes);
    if (isSame && limits.length === this.limited.size) return;
    const before = this.limited;
    this.limited = new Map(
      limits.map(([name, limitBytes]) => [name, { limitBytes, usedBytes: 0, unreportedBytes: 0 }]),
    );
    for (const sizes of this.byContainer.values()) {
      for (const [namespace, bytes] of sizes) {
        const limited = this.limited.get(namespace);
        if (limited !== undefined) limited.usedBytes += bytes;
        else if (before.has(namespace)) sizes.delete(namespace);
      }
    }
    for (const container of this.loaded.keys()) this.measure(container);
  }

  /** Infinite without a limit, and negative past it. */
  roomOf(namespace: string): number {
    const limited = this.limited.size === 0 ? undefined : this.limited.get(namespace);
    return limited === undefined ? Number.POSITIVE_INFINITY : limited.limitBytes - limited.usedBytes;
  }

  limitOf(namespace: string): number {
    return this.limited.get(namespace)?.limitBytes ?? Number.POSITIVE_INFINITY;
  }

  load(container: number, measure: () => Sizes): void {
    this.loaded.set(container, measure);
    this.measure(container);
  }

  /** Its last sizes stand until its next owner reports. */
  unload(container: number): void {
    this.loaded.delete(container);
  }

  grew(container: number, namespace: string, bytes: number): void {
    const limited = this.limited.size === 0 ? undefined : this.limited.get(namespace);
    const sizes = limited && this.loaded.has(container) ? this.byContainer.get(container) : undefined;
    if (limited === undefined || sizes === undefined) return;
    sizes.set(namespace, (sizes.get(namespace) ?? 0) + bytes);
    limited.usedBytes += bytes;
    limited.unreportedBytes += bytes;
    if (Math.abs(limited.unreportedBytes) < limited.limitBytes * NOTABLE_PART) return;
    limited.unreportedBytes = 0;
    this.onNotableChange();
  }

  /** For when a whole fragment has come or gone. */
  measure(container: number): void {
    const measure = this.limited.size === 0 ? undefined : this.loaded.get(container);
    if (measure === undefined) return;
    const sizes = measure().filter(([namespace]) => this.limited.has(namespace));
    this.replace(container, sizes);
    this.onNotableChange();
  }

  report(): SizeReport {
    return [...this.loaded.keys()].map((container) => [container, [...(this.byContainer.get(container) ?? [])]]);
  }

  /** A report may come before this broker has heard of the limit, so all of it is kept. */
  learn(report: SizeReport): void {
    for (const [container, sizes] of report) if (!this.loaded.has(container)) this.replace(container, sizes);
  }

  private replace(container: number, sizes: Sizes): void {
    const sums = new Map<string, number>();
    for (const [namespace, bytes] of sizes) sums.set(namespace, (sums.get(namespace) ?? 0) + bytes);
    this.count(this.byContainer.get(container) ?? [], -1);
    this.count(sums, 1);
    this.byContainer.set(container, sums);
  }

  private count(sizes: Iterable<Sizes[number]>, sign: 1 | -1): void {
    for (const [namespace, bytes] of sizes) {
      const limited = this.limited.get(namespace);
      if (limited !== undefined) limited.usedBytes += sign * bytes;
    }
  }
}
