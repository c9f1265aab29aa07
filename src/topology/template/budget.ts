import { RefusalError } from "../../model/errors.ts";
import { isList, isMembers, TemplateError, used, type Value } from "./values.ts";

/** Room for a full namespace, or for a thousand entities that are each a large module. */
const MAX_STEPS = 5_000_000;
const MAX_DEPTH = 400;
const CHARACTERS_PER_STEP = 16;
/** Making an error costs far more than a step. */
const STEPS_PER_FAULT = 50;

/** Bounds the time and memory of one evaluation. What it throws is no TemplateError, so nothing holds it back. */
export class Budget {
  private steps = 0;
  private depth = 0;

  spend(steps: number): void {
    this.steps += steps;
    if (this.steps > MAX_STEPS) {
      throw new RefusalError("badArgument", `The template takes over ${MAX_STEPS} steps to evaluate. Split it.`);
    }
  }

  spendOnText(length: number): void {
    this.spend(length / CHARACTERS_PER_STEP);
  }

  /** For the value's own size, without what its members hold. */
  spendOn(value: Value | undefined): void {
    if (typeof value === "string") this.spendOnText(value.length);
    else this.spend(isList(value) ? value.length : isMembers(value) ? Object.keys(value).length : 0);
  }

  nested<Result>(work: () => Result): Result {
    this.spend(1);
    if (this.depth === MAX_DEPTH) {
      throw new RefusalError("badArgument", `The template nests or recurses over ${MAX_DEPTH} levels deep.`);
    }
    this.depth++;
    try {
      return work();
    } finally {
      this.depth--;
    }
  }

  /** Gives a fault instead of throwing it. */
  attempt<Result>(work: () => Result): Result | TemplateError {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof TemplateError)) throw error;
      this.spend(STEPS_PER_FAULT);
      return error;
    }
  }

  /** Does the work once. `name` is for the error if the work needs its own result. */
  once<Result>(name: string, work: () => Result): () => Result {
    let state: { readonly result: Result | TemplateError } | "running" | undefined;
    return () => {
      if (state === "running") throw new TemplateError(`${name} depends on itself`);
      if (state === undefined) {
        state = "running";
        state = { result: this.attempt(work) };
      }
      if (state.result instanceof TemplateError) throw state.result;
      return state.result;
    };
  }

  /** Throws the first fault at any depth. It pays for the whole size, which shared members can make vast. */
  whole(value: Value): Value {
    if (typeof value === "string") this.spendOnText(value.length);
    if (typeof used(value) !== "object" || value === null) return value;
    for (const [key, member] of Object.entries(value)) {
      this.spendOnText(key.length);
      this.nested(() => this.whole(member));
    }
    return value;
  }
}
