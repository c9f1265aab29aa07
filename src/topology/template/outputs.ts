/** A template's outputs, which may read what it has deployed. */

import { excerpt } from "../../model/names.ts";
import { type Deployment, explain, openScope } from "./evaluate.ts";
import { fromJson } from "./from-json.ts";
import { TemplateError, type Value } from "./values.ts";

/** Gives a deployed resource, or the answer of its action such as `listKeys`. Undefined if there is none. */
export type DeployedLookup = (id: string, action: string | null) => Promise<unknown>;

export interface TemplateOutputs {
  readonly values: Readonly<Record<string, { readonly type: string; readonly value: unknown }>>;
  /** Those that could not be evaluated, as when they read a skipped resource. */
  readonly failed: ReadonlyArray<{ readonly name: string; readonly problem: string }>;
}

type Answers = ReadonlyMap<string, Value | undefined>;

interface Round {
  readonly outputs: TemplateOutputs;
  /** What it lacked, by the key that its answer is to have. */
  readonly asked: ReadonlyMap<string, Parameters<DeployedLookup>>;
}

const MAX_LOOKUPS = 1000;
/** One lookup's answer may say what to look up next. */
const MAX_LOOKUP_ROUNDS = 4;

export function evaluateOutputs(deployment: Deployment, answers: Answers): Round {
  const asked = new Map<string, Parameters<DeployedLookup>>();
  const scope = openScope(deployment, (id, action) => {
    const key = `${action} ${id}`.toLowerCase();
    if (!answers.has(key) && answers.size + asked.size < MAX_LOOKUPS) asked.set(key, [id, action]);
    return answers.get(key);
  });
  const outputs = Object.entries(scope.outputs()).map(([name, output]) => ({
    name,
    output: scope.budget.attempt(() => scope.budget.whole(output)),
  }));
  const values = outputs.flatMap(({ name, output }) => (output instanceof TemplateError ? [] : [[name, output]]));
  const failed = outputs.flatMap(({ name, output }) =>
    output instanceof TemplateError ? [{ name, problem: explain(`The output '${excerpt(name)}'`, output) }] : [],
  );
  return { outputs: { values: Object.fromEntries(values), failed }, asked };
}

/** Evaluation cannot wait, so it runs again with the answers to what it asked for. */
export async function settleOutputs(
  evaluate: (answers: Answers) => Round | Promise<Round>,
  lookUp: DeployedLookup,
): Promise<TemplateOutputs> {
  const answers = new Map<string, Value | undefined>();
  for (let round = 1; ; round++) {
    const { outputs, asked } = await evaluate(answers);
    if (asked.size === 0 || round === MAX_LOOKUP_ROUNDS) return outputs;
    for (const [key, question] of asked) answers.set(key, fromJson(await lookUp(...question)) ?? undefined);
  }
}
