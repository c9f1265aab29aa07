import { LIMITS } from "../model/limits.ts";
import type { MessageEdit, PropertyValue, TextField } from "../model/properties.ts";
import type { Allowance } from "./allowance.ts";
import { EvaluationFailure } from "./errors.ts";
import type { MessageView, RuleSubject, Scope } from "./message-view.ts";
import type { Value } from "./values.ts";

interface Change {
  /** As the action first spelt it. */
  readonly name: string;
  /** Null once removed. */
  readonly value: PropertyValue | null;
}

/** The copy that an action works on: its changes so far, laid over the original. */
export class Draft implements Scope {
  readonly subject: RuleSubject;
  readonly allowance: Allowance;
  private readonly changes = new Map<string, Change>();
  private fields: Partial<Record<TextField, string | null>> | null = null;
  private newTimeToLiveMs: number | null = null;

  constructor(private readonly original: MessageView) {
    this.subject = original.subject;
    this.allowance = original.allowance;
  }

  get timeToLiveMs(): number | null {
    return this.newTimeToLiveMs ?? this.original.timeToLiveMs;
  }

  get scheduledAtMs(): number | null {
    return this.original.scheduledAtMs;
  }

  field(name: TextField): string | null {
    const changed = this.fields?.[name];
    return changed === undefined ? this.original.field(name) : changed;
  }

  property(name: string, key: string): Value {
    const change = this.changes.get(key);
    return change === undefined ? this.original.property(name, key) : (change.value ?? undefined);
  }

  setTimeToLive(timeToLiveMs: number): void {
    this.newTimeToLiveMs = timeToLiveMs;
  }

  setField(name: TextField, value: string | null): void {
    this.fields ??= {};
    this.fields[name] = value;
  }

  setProperty(name: string, key: string, value: PropertyValue | null): void {
    this.changes.set(key, { name: this.changes.get(key)?.name ?? name, value });
  }

  toEdit(ruleName: string): MessageEdit {
    const application = new Map<string, PropertyValue | null>();
    for (const [key, { name, value }] of this.changes) {
      // Receivers look properties up with case, so the sender's spelling stays.
      const spellings = this.original.spellingsOf(key);
      for (const spelling of spellings) application.set(spelling, value);
      if (spellings.length === 0 && value !== null) application.set(name, value);
    }
    this.checkSize(application.values());
    application.set("RuleName", { type: "string", value: ruleName });
    return {
      application,
      ...(this.fields !== null && { fields: this.fields }),
      ...(this.newTimeToLiveMs !== null && { timeToLiveMs: this.newTimeToLiveMs }),
    };
  }

  private checkSize(values: Iterable<PropertyValue | null>): void {
    let bytes = 0;
    for (const value of values) if (value?.type === "string") bytes += Buffer.byteLength(value.value);
    for (const text of Object.values(this.fields ?? {})) bytes += Buffer.byteLength(text ?? "");
    if (bytes > LIMITS.headerBytes) {
      throw new EvaluationFailure(`The action sets ${bytes} bytes of text, and the limit is ${LIMITS.headerBytes}.`);
    }
  }
}
