import fc from "fast-check";
import { expect, test } from "vitest";
import type { RuleDefinition } from "../../src/model/definitions.ts";
import { RefusalError } from "../../src/model/errors.ts";
import { checkRule, compileFilter, explainRule } from "../../src/rules/index.ts";
import { correlation, parcel, receivers, rule, sql, topic } from "./builders.ts";

function refusalOf(definition: RuleDefinition): string | null {
  try {
    checkRule(definition);
    return null;
  } catch (error) {
    if (error instanceof RefusalError && error.kind === "badArgument") return error.message;
    throw error;
  }
}

/** In the tables, `‸` marks the position that the refusal has to name. */
function expectRefusal(marked: string, reason: string, toRule: (text: string) => RuleDefinition) {
  const refusal = refusalOf(toRule(marked.replace("‸", "")));
  expect(refusal).toContain(`at position ${marked.indexOf("‸") + 1}:`);
  expect(refusal).toContain(reason);
}

test.each([
  ["‸", "found the end"],
  ["boxes ‸BETWEEN 2 AND 5", "found BETWEEN"],
  ["fragile‸", "expected a comparison"],
  ["TRUE ‸AND a = 1", "expected a comparison"],
  ["a =‸= 1", "found ="],
  ["a = 1 ‸b = 2", "AND, OR or the end"],
  ["a < 1 ‸< 2", "AND, OR or the end"],
  ["(a = 1‸", "expected ')'"],
  ["(‸a = 1) + 2 = 3", "found a condition"],
  ["a = ‸'open", "no closing '"],
  ["‸[a]] = 1", "no closing ]"],
  ["‸[] = 1", "cannot be empty"],
  ["a = 1 ‸&& b = 2", `"&"`],
  ["a IN (‸)", "expected a value"],
  ["a NOT ‸= 1", "IN or LIKE"],
  ["‸1 IS NULL", "needs a property"],
  ["‸lower(a) = 'x'", "no function 'lower'"],
  ["‸order.total > 1", "[a.b]"],
  ["a = ‸@unbound", "@unbound has no value"],
  ["a = ‸9223372036854775808", "64 bits"],
  ["a = ‸1E999", "too large"],
  ["a LIKE ‸'x!' ESCAPE '!'", "ends with its escape"],
  ["a LIKE ‸'x' ESCAPE '!!'", "exactly one character"],
  ["a LIKE ‸5", "must be a string"],
])("the filter %s is refused", (marked, reason) => expectRefusal(marked, reason, rule));

test.each([
  ["‸a = 1", "SET or REMOVE"],
  ["SET a ‸1", "expected '='"],
  ["SET a = 1; ‸DROP b", "SET or REMOVE"],
  ["SET ‸sys.SequenceNumber = 1", "cannot be set"],
  ["REMOVE ‸sys.Label", "user properties"],
])("the action %s is refused", (marked, reason) => expectRefusal(marked, reason, (text) => rule("1=1", text)));

test.each<[string, number, (size: number) => RuleDefinition]>([
  ["characters", 1024, (size) => rule("a = 1".padEnd(size))],
  ["statements", 32, (size) => rule("1=1", "SET a = 1;".repeat(size))],
  ["parentheses", 128, (size) => rule(`${"(".repeat(size)}a = 1${")".repeat(size)}`)],
  ["negations", 128, (size) => rule(`${"NOT ".repeat(size)}a = 1`)],
  ["signs", 128, (size) => rule(`${"-".repeat(size)}a = 1`)],
])("%s are accepted up to %i and refused beyond", (_, limit, build) => {
  expect(refusalOf(build(limit))).toBeNull();
  expect(refusalOf(build(limit + 1))).toContain(String(limit));
});

test("a correlation filter with no test is refused, rather than matching everything", () => {
  expect(refusalOf(rule(correlation({})))).toContain("at least one");
});

test("a value that is not of its declared type is refused by name", () => {
  expect(refusalOf(rule(sql("a = @n", [["@n", { type: "long", value: "1e3" }]])))).toContain("'@n'");
  expect(refusalOf(rule(correlation({}, [["n", { type: "int", value: 1.5 }]])))).toContain("'n'");
});

test("a search with a bad filter is refused", () => {
  expect(() => compileFilter(sql("a ="))).toThrow(RefusalError);
});

const OPERANDS =
  "city boxes kilos remark photo deadline wait absent sys.Label sys.Nope 0 -1 2.5 'a%' NULL TRUE newid()";
const NOISE = "AND OR NOT IS IN LIKE ESCAPE EXISTS SET REMOVE ( ) , ; . = < + % ' [ ] \" @x p( \\ \u0000 \ud800";
const operand = fc.constantFrom(...OPERANDS.split(" "));
const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((words) => words.join(" "));
const term = fc.oneof(operand, joined(operand, fc.constantFrom(..."+-*/%"), operand));
const predicate = joined(term, fc.constantFrom("=", "<>", "<", ">=", "LIKE"), term);
const wellFormed = fc.oneof(
  joined(predicate, fc.constantFrom("AND", "OR NOT"), predicate),
  joined(fc.constantFrom("SET city =", "SET wait =", "SET sys.To =", "SET sys.TimeToLive ="), term),
);
const damaged = fc
  .tuple(wellFormed, fc.nat(40), fc.nat(5), fc.constantFrom(...NOISE.split(" ")))
  .map(([text, at, cut, noise]) => text.slice(0, at) + noise + text.slice(at + cut));

test("any text either runs or is refused with a position inside it, and never selects when refused", () => {
  const seen = new Set<string>();
  const holds = fc.property(fc.oneof(wellFormed, damaged, fc.string()), (text) => {
    for (const definition of [rule(text), rule("1=1", text)]) {
      const refusal = refusalOf(definition);
      const { outcome, position } = explainRule(definition, parcel);
      seen.add(refusal === null ? outcome : "refused");
      const expected = { true: ["s"], false: [], unknown: [], error: ["s (failed)"] }[outcome];
      expect(receivers(topic({ s: [definition] }), parcel)).toEqual(expected);
      if (refusal === null) continue;
      expect(outcome).toBe("error");
      expect(refusal).toContain(`position ${position}:`);
      expect(position! >= 1 && position! <= text.length + 1).toBe(true);
    }
  });
  fc.assert(holds, { seed: 2, numRuns: 1000 });
  expect([...seen].sort()).toEqual(["error", "false", "refused", "true", "unknown"]);
});
