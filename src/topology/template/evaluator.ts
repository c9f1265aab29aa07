/** Turns a part of a template into its value. */

import { excerpt } from "../../model/names.ts";
import type { Budget } from "./budget.ts";
import { type Expression, parseText } from "./expression.ts";
import type { Functions } from "./functions/call.ts";
import { access, COLLECTION_FUNCTIONS } from "./functions/collections.ts";
import { DATE_FUNCTIONS } from "./functions/dates.ts";
import { DEPLOYMENT_FUNCTIONS, type DeploymentTarget } from "./functions/deployment.ts";
import { LAMBDA_FUNCTIONS, type Lambda } from "./functions/lambdas.ts";
import { NUMBER_FUNCTIONS, toInteger } from "./functions/numbers.ts";
import { TEXT_FUNCTIONS } from "./functions/text.ts";
import {
  asBoolean,
  asInteger,
  asText,
  fail,
  isList,
  isMembers,
  type Members,
  memberOf,
  TemplateError,
  used,
  type Value,
} from "./values.ts";

/** Azure stops at 800. */
const MAX_COPIES = 10_000;
const SHOWN_CHARACTERS = 200;

/** What the expressions of one template can name. */
export interface Scope {
  readonly budget: Budget;
  readonly target: DeploymentTarget;
  /** The same texts recur in each turn of a loop. */
  readonly parsed: Map<string, Expression>;
  /** For `parameters()`, `reference()`, the template's own functions and the like. Undefined if there is none so named. */
  call(name: string, args: readonly Value[]): Value | undefined;
}

interface Loop {
  /** In lower case. */
  readonly name: string;
  readonly index: number;
  /** It copies a resource or an output, so `copyIndex()` need not name it. */
  readonly isImplied: boolean;
}

function byLoweredName<Kind>(functions: Functions<Kind>): ReadonlyMap<string, Kind> {
  return new Map(Object.entries(functions).map(([name, each]) => [name.toLowerCase(), each]));
}

const PURE = byLoweredName({ ...COLLECTION_FUNCTIONS, ...DATE_FUNCTIONS, ...NUMBER_FUNCTIONS, ...TEXT_FUNCTIONS });
const OF_DEPLOYMENT = byLoweredName(DEPLOYMENT_FUNCTIONS);
const WITH_LAMBDA = byLoweredName(LAMBDA_FUNCTIONS);

export class Evaluator {
  constructor(
    private readonly scope: Scope,
    private readonly loops: readonly Loop[] = [],
    private readonly lambdaVariables: Members = {},
  ) {}

  /** Never a fault, though its members may be. */
  value(written: Value): Value {
    return this.scope.budget.nested(() => {
      if (typeof written === "string") return this.text(written);
      if (isList(written)) return written.map((item) => this.held(() => this.value(item)));
      return isMembers(written)
        ? Object.fromEntries(Object.entries(written).flatMap((each) => this.members(each)))
        : written;
    });
  }

  /** Null if the declaration lacks the key. */
  field(declaration: Value | undefined, key: string): Value {
    return this.value(memberOf(declaration, key) ?? null);
  }

  /** An evaluator for each turn of a `copy`. */
  turns(copy: Value, isImplied: boolean): Evaluator[] {
    const count = toInteger(this.field(copy, "count"));
    if (count < 0 || count > MAX_COPIES) fail(`a copy's count must be from 0 to ${MAX_COPIES}, and is ${count}`);
    this.scope.budget.spend(count);
    const name = asText(this.field(copy, "name") ?? "").toLowerCase();
    return Array.from(
      { length: count },
      (_, index) => new Evaluator(this.scope, [...this.loops, { name, index, isImplied }], this.lambdaVariables),
    );
  }

  /** The list that the `copy` of a property, a variable or an output makes. */
  copies(copy: Value, isImplied = false): Value {
    return this.turns(copy, isImplied).map((turn) => this.held(() => turn.field(copy, "input")));
  }

  private members([key, written]: [string, Value]): Array<[string, Value]> {
    if (!isCopyList(key, written)) return [[asText(this.text(key)), this.held(() => this.value(written))]];
    return written.map((copy) => [asText(this.field(copy, "name")), this.held(() => this.copies(copy))]);
  }

  private held(work: () => Value): Value {
    return this.scope.budget.attempt(work);
  }

  private text(written: string): Value {
    this.scope.budget.spendOnText(written.length);
    if (!written.startsWith("[")) return written;
    try {
      const expression = this.scope.parsed.get(written) ?? parseText(written);
      this.scope.parsed.set(written, expression);
      return this.evaluate(expression);
    } catch (error) {
      if (!(error instanceof TemplateError) || error.expression !== null) throw error;
      const shown = written.length > SHOWN_CHARACTERS ? `${written.slice(0, SHOWN_CHARACTERS)}…` : written;
      throw new TemplateError(error.message, shown);
    }
  }

  private evaluate(expression: Expression | undefined): Value {
    if (expression === undefined) fail("a function lacks an argument");
    if (expression.kind === "literal") return expression.value;
    return this.scope.budget.nested(() =>
      expression.kind === "member"
        ? access(this.evaluate(expression.of), this.evaluate(expression.key))
        : used(this.call(expression.name, expression.args)),
    );
  }

  /** Those that do not need all their arguments come first. */
  private call(name: string, args: readonly Expression[]): Value {
    const lowered = name.toLowerCase();
    const held = (arg: Expression | undefined): Value => this.held(() => this.evaluate(arg));
    switch (lowered) {
      case "if":
        return this.evaluate(args[asBoolean(this.evaluate(args[0])) ? 1 : 2]);
      case "and":
      case "or": {
        const decisive = lowered === "or";
        const values = args.map(held);
        return values.includes(decisive) ? decisive : values.map(asBoolean).includes(true);
      }
      case "coalesce":
        return args.reduce<Value>((found, arg) => found ?? this.evaluate(arg), null);
      case "createarray":
        return args.map(held);
      case "createobject":
        return Object.fromEntries(
          args.flatMap((key, at) => (at % 2 === 0 ? [[asText(this.evaluate(key)), held(args[at + 1])]] : [])),
        );
      default:
        return WITH_LAMBDA.has(lowered) ? this.callWithLambdas(name, args) : this.callWithValues(name, args);
    }
  }

  private callWithValues(name: string, written: readonly Expression[]): Value {
    const { budget, target } = this.scope;
    const lowered = name.toLowerCase();
    const args = written.map((arg) => this.evaluate(arg));
    if (lowered === "copyindex") return this.copyIndex(args);
    if (lowered === "lambdavariables") return access(this.lambdaVariables, asText(args[0]));
    // Loops ask these of their whole list in each turn, and they do not walk it.
    if (!(isList(args[0]) && /^(length|empty|tryget)$/.test(lowered))) for (const arg of args) budget.spendOn(arg);
    const pure = PURE.get(lowered);
    if (pure !== undefined) return pure(args, budget);
    const result = OF_DEPLOYMENT.get(lowered)?.(args, target) ?? this.scope.call(name, args);
    return result === undefined ? fail(`Busway does not know the function ${excerpt(name)}()`) : result;
  }

  private callWithLambdas(name: string, [subject, ...rest]: readonly Expression[]): Value {
    const lambdas: Lambda[] = [];
    const values: Value[] = [];
    for (const arg of rest) {
      if (arg.kind === "call" && arg.name.toLowerCase() === "lambda") lambdas.push(this.lambda(arg.args));
      else values.push(this.evaluate(arg));
    }
    const [first = fail(`${name}() needs a lambda()`), ...others] = lambdas;
    return WITH_LAMBDA.get(name.toLowerCase())?.(this.evaluate(subject), [first, ...others], values) ?? null;
  }

  private lambda(args: readonly Expression[]): Lambda {
    const names = args.slice(0, -1).map((name) => asText(this.evaluate(name)));
    return (...values) => {
      this.scope.budget.spend(names.length + 1);
      const variables = {
        ...this.lambdaVariables,
        ...Object.fromEntries(names.map((name, at) => [name, values[at] ?? null])),
      };
      return this.held(() => new Evaluator(this.scope, this.loops, variables).evaluate(args.at(-1)));
    };
  }

  private copyIndex(args: readonly Value[]): number {
    const [name, offset = 0] = typeof args[0] === "string" ? args : [null, ...args];
    const loop = this.loops.findLast((each) => (name ? each.name === asText(name).toLowerCase() : each.isImplied));
    return (loop ?? fail("copyIndex() is outside the loop that it counts")).index + asInteger(offset);
  }
}

export function isCopyList(key: string, written: Value): written is readonly Value[] {
  return (
    key.toLowerCase() === "copy" && isList(written) && written.every((each) => memberOf(each, "count") !== undefined)
  );
}
