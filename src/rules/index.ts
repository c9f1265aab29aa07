export { checkRule } from "./check.ts";
export {
  type ExplainedChange,
  type ExplainedCondition,
  type ExplainedValue,
  explainRule,
  type Outcome,
  type RuleExplanation,
  type SeenValue,
} from "./explain.ts";
export { compileFilter, constantTruth } from "./filter.ts";
export type { RuleSubject } from "./message-view.ts";
export { type Copy, RuleSet } from "./rule-set.ts";
export { newInRule } from "./version-1.ts";
