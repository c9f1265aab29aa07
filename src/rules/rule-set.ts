import type { RuleDefinition } from "../model/definitions.ts";
import type { MessageEdit } from "../model/properties.ts";
import { type Action, actionOf, compileAction } from "./action.ts";
import { ConditionIndex } from "./condition-index.ts";
import { factsOf } from "./correlation.ts";
import { CorrelationIndex } from "./correlation-index.ts";
import { EvaluationFailure, failing, failureText, InvalidRuleError } from "./errors.ts";
import { compileSelector, type Selector } from "./filter.ts";
import { MessageView, type RuleSubject } from "./message-view.ts";

/** One message for one subscription. */
export interface Copy {
  readonly subscriptionId: string;
  /** What an action changed, `RuleName` included, and even if it then failed. Null for the message as it was sent. */
  readonly edit: MessageEdit | null;
  /** Why a filter failed or, with an edit, an action. Such a copy is for the dead-letter queue, never for delivery. */
  readonly failure: string | null;
  /** The rule whose action made it. */
  readonly ruleName?: string;
}

interface Subscription {
  readonly rules: Map<string, Rule>;
  readonly plainCopy: Copy;
  /** Its rules that take every message unchanged. */
  readonly catchAllRules: Set<Rule>;
  /** The names of its other rules without an action that matched in the routing `copiedIn`. */
  matched: string[];
  /** The last routings that gave it a plain and a failed copy. Stamps save a set for each message. */
  copiedIn: number;
  failedIn: number;
}

interface Rule {
  readonly name: string;
  readonly selector: Selector;
  readonly action: Action | null;
  readonly subscription: Subscription;
  /** What running it costs whatever the message is. */
  readonly steps: number;
  /** SQL filters run in the order they were put, which is that of one subscription's copies. */
  readonly position: number;
}

const STEPS_PER_RULE = 50;
const STEPS_PER_CHARACTER = 4;
const STEPS_PER_ACTION = 5_000;

/** The rules of all the subscriptions of one topic. */
export class RuleSet {
  /** The work that the last `route` took, in the steps of an `Allowance`. */
  lastSteps = 0;
  /** Rules that have an action. */
  actionCount = 0;
  private readonly subscriptions = new Map<string, Subscription>();
  private readonly correlations = new CorrelationIndex<Rule>();
  /** SQL filters, and actions that apply to every message. */
  private readonly conditions = new ConditionIndex<Rule>();
  /** The copies that every message yields; null after a change to them. */
  private constantCopies: readonly Copy[] | null = null;
  private routing = 0;
  private rulesPut = 0;

  /** Adds or replaces a rule. What does not compile is kept, and fails when it is evaluated. */
  put(subscriptionId: string, ruleKey: string, definition: RuleDefinition): void {
    this.remove(subscriptionId, ruleKey);
    const subscription = this.subscriptions.get(subscriptionId) ?? this.addSubscription(subscriptionId);
    const rule: Rule = {
      name: definition.name,
      subscription,
      steps: stepsOf(definition),
      position: this.rulesPut++,
      selector: compileStored(
        () => compileSelector(definition.filter, "stored"),
        (fail) => ({ kind: "condition", evaluate: fail, probes: [] }),
      ),
      action: compileStored(
        () => compileAction(definition.action, "stored"),
        (fail) => actionOf([fail]),
      ),
    };
    subscription.rules.set(ruleKey, rule);
    this.enlist(rule);
  }

  remove(subscriptionId: string, ruleKey: string): void {
    const rules = this.subscriptions.get(subscriptionId)?.rules;
    const rule = rules?.get(ruleKey);
    if (rules === undefined || rule === undefined) return;
    this.delist(rule);
    rules.delete(ruleKey);
    if (rules.size === 0) this.subscriptions.delete(subscriptionId);
  }

  removeSubscription(subscriptionId: string): void {
    for (const rule of this.subscriptions.get(subscriptionId)?.rules.values() ?? []) this.delist(rule);
    this.subscriptions.delete(subscriptionId);
  }

  /**
   * For each subscription: one copy for all its matching rules without an action, one for each matching rule with an
   * action, and one more if any of its filters failed. The result may be shared between calls, and never changes.
   */
  route(subject: RuleSubject): readonly Copy[] {
    this.constantCopies ??= this.listConstantCopies();
    this.lastSteps = 0;
    this.routing++;
    if (this.conditions.size === 0 && this.correlations.isEmpty) return this.constantCopies;
    const message = new MessageView(subject);
    const copies = this.constantCopies.slice();
    const found = this.correlations.isEmpty ? [] : this.correlations.find(factsOf(message.properties));
    message.allowance.shareAmong(
      found.reduce((count, { action }) => count + Number(action !== null), this.conditions.size),
    );
    const candidates = this.conditions.find(message).sort((left, right) => left.position - right.position);
    for (const [index, rule] of candidates.entries())
      if (rule !== candidates[index + 1]) this.run(rule, message, copies);
    for (const rule of found) this.run(rule, message, copies);
    this.lastSteps += message.allowance.spent;
    return copies;
  }

  /** The names of the rules that selected a copy of the last `route`. */
  rulesBehind({ subscriptionId, ruleName }: Copy): string[] {
    const subscription = this.subscriptions.get(subscriptionId);
    if (ruleName !== undefined || subscription === undefined) return ruleName === undefined ? [] : [ruleName];
    const names = Array.from(subscription.catchAllRules, ({ name }) => name);
    return subscription.copiedIn === this.routing ? names.concat(subscription.matched) : names;
  }

  /** Only a condition is left to evaluate: any other rule gets here because it matches. */
  private run({ name, subscription, selector, action, steps }: Rule, message: MessageView, copies: Copy[]): void {
    const { plainCopy } = subscription;
    this.lastSteps += steps;
    message.allowance.beginRule();
    try {
      if (selector.kind === "condition" && selector.evaluate(message) !== true) return;
      if (action !== null) {
        this.lastSteps += STEPS_PER_ACTION;
        const { edit, failure } = action(message, name);
        copies.push({
          subscriptionId: plainCopy.subscriptionId,
          edit,
          ruleName: name,
          failure: failure === null ? null : ruleFailed(name, failure),
        });
      } else if (subscription.copiedIn === this.routing) {
        subscription.matched.push(name);
      } else {
        subscription.copiedIn = this.routing;
        subscription.matched = [name];
        if (subscription.catchAllRules.size === 0) copies.push(plainCopy);
      }
    } catch (caught) {
      const reason = failureText(caught);
      if (subscription.failedIn === this.routing) return;
      subscription.failedIn = this.routing;
      copies.push({ ...plainCopy, failure: ruleFailed(name, reason) });
    }
  }

  private addSubscription(subscriptionId: string): Subscription {
    const plainCopy = { subscriptionId, edit: null, failure: null };
    const subscription: Subscription = {
      rules: new Map(),
      plainCopy,
      catchAllRules: new Set(),
      matched: [],
      copiedIn: 0,
      failedIn: 0,
    };
    this.subscriptions.set(subscriptionId, subscription);
    return subscription;
  }

  private enlist(rule: Rule): void {
    const { selector } = rule;
    if (rule.action !== null) this.actionCount++;
    if (selector.kind === "correlation") this.correlations.add(selector.facts, rule);
    else if (isCatchAll(rule)) this.setCatchAll(rule, true);
    else if (selector.kind === "condition") this.conditions.add(selector.probes, rule);
    else if (selector.matches) this.conditions.add([], rule);
  }

  private delist(rule: Rule): void {
    const { selector } = rule;
    if (rule.action !== null) this.actionCount--;
    if (selector.kind === "correlation") this.correlations.remove(selector.facts, rule);
    else if (isCatchAll(rule)) this.setCatchAll(rule, false);
    else if (selector.kind === "condition") this.conditions.remove(selector.probes, rule);
    else if (selector.matches) this.conditions.remove([], rule);
  }

  private setCatchAll(rule: Rule, isListed: boolean): void {
    if (isListed) rule.subscription.catchAllRules.add(rule);
    else rule.subscription.catchAllRules.delete(rule);
    this.constantCopies = null;
  }

  private listConstantCopies(): Copy[] {
    return [...this.subscriptions.values()].filter((each) => each.catchAllRules.size > 0).map((each) => each.plainCopy);
  }
}

function ruleFailed(name: string, reason: string): string {
  return `The rule '${name}' failed. ${reason}`;
}

function stepsOf({ filter, action }: RuleDefinition): number {
  const characters = (filter.kind === "sql" ? filter.expression.length : 0) + (action?.expression.length ?? 0);
  return STEPS_PER_RULE + characters * STEPS_PER_CHARACTER;
}

function isCatchAll({ selector, action }: Rule): boolean {
  return selector.kind === "constant" && selector.matches && action === null;
}

/** A rule stored by another release may not compile in this one. That must not keep its topic from loading. */
function compileStored<T>(compile: () => T, orElse: (fail: () => never) => T): T {
  try {
    return compile();
  } catch (caught) {
    if (!(caught instanceof InvalidRuleError)) throw caught;
    return orElse(failing(new EvaluationFailure(caught.message)));
  }
}
