import type { History } from "./history.ts";

/** Counts what runs did, so that a clean verdict can be weighed. */
export class Tally {
  readonly counts = new Map<string, number>();

  add(faults: readonly string[], { operations }: History) {
    for (const fault of faults) this.count("faults", `fault ${fault}`);
    for (const operation of operations) {
      const isTransaction = operation.kind === "send" && operation.completes !== null;
      const isEdit = operation.kind === "intervene" && operation.edit !== undefined;
      const name = "action" in operation ? `${operation.kind} ${isEdit ? "edit" : operation.action}` : operation.kind;
      const { outcome } = operation;
      if (operation.kind === "send" && operation.isImport) this.count(`import ${outcome}`);
      this.count("operations", `operations ${outcome}`, `${isTransaction ? "transaction" : name} ${outcome}`);
    }
  }

  toString() {
    return [...this.counts.keys()]
      .sort()
      .map((name) => `${String(this.counts.get(name)).padStart(10)}  ${name}`)
      .join("\n");
  }

  private count(...names: string[]) {
    for (const name of names) this.counts.set(name, (this.counts.get(name) ?? 0) + 1);
  }
}
