import fc from "fast-check";
import { expect, test } from "vitest";
import { decimalValue } from "../../src/model/properties.ts";
import { RuleSet } from "../../src/rules/index.ts";
import { type Given, GUID, message, receivers, rule, topic } from "./builders.ts";

const name = fc.constantFrom("a", "A", "b", "sys.Label", "sys.DeliveryCount");
const literal = fc.constantFrom(
  "''",
  "'x'",
  "'xy'",
  "'1'",
  `'${GUID}'`,
  "0",
  "1",
  "1.0",
  "0.3",
  "9007199254740993",
  "TRUE",
);
const pattern = fc.constantFrom("''", "'x'", "'x%'", "'x_'", "'%y'", "'1%'", "'x!%' ESCAPE '!'", "'xy' ESCAPE 'x'");
const operator = fc.constantFrom("=", "=", "=", "<>", ">", "<=");
const not = fc.constantFrom("", "", "NOT ");
const joined = (...parts: fc.Arbitrary<string>[]) => fc.tuple(...parts).map((each) => each.join(" "));
const simpleTerm = fc.oneof(
  joined(name, operator, literal),
  joined(literal, operator, name),
  joined(name, not, fc.constant("LIKE"), pattern),
  joined(
    name,
    not,
    fc.array(literal, { minLength: 1, maxLength: 3 }).map((choices) => `IN (${choices})`),
  ),
  fc.constantFrom("1 / b = 1", "EXISTS(a)"),
);
const term = fc.oneof(
  simpleTerm,
  fc.array(simpleTerm, { minLength: 2, maxLength: 2 }).map((terms) => `(${terms.join(" OR ")})`),
  fc.constantFrom("(a = 'xy' OR a LIKE 'x%' OR a LIKE '%')", "(b = 0 OR b = 1)"),
);
const filter = fc.array(term, { minLength: 1, maxLength: 3 }).map((terms) => terms.join(" AND "));
const given = fc.constantFrom<Given>(
  ...["", "x", "xy", "x%", "y", "1", 0n, 1n, 9007199254740993n, -0, 1, 0.3, 2 ** 53, Number.NaN, true, null],
  { type: "guid", value: GUID },
  { type: "string", value: "x", subtype: "char" },
  { type: "integer", value: 1n, subtype: "ulong" },
  { type: "double", value: Math.fround(0.3), subtype: "float" },
  decimalValue({ digits: 10n, scale: 1 }),
);
const anyMessage = fc
  .tuple(fc.dictionary(fc.constantFrom("a", "A", "b"), given), fc.constantFrom({}, { subject: "x" }, { subject: "xy" }))
  .map(([application, fields]) => message(application, fields));

test("indexed SQL filters give the copies and failures, in the same order, that running each one gives", () => {
  const filters = fc.array(fc.tuple(filter, fc.boolean()), { minLength: 20, maxLength: 40 });
  const outcomes = { taken: 0, failed: 0 };
  fc.assert(
    fc.property(filters, fc.array(anyMessage, { minLength: 20, maxLength: 20 }), (given, messages) => {
      const [indexed, scanned] = [new RuleSet(), new RuleSet()];
      for (const [id, [text]] of given.entries()) {
        indexed.put(`s${id}`, "r", rule(text));
        // The index does not look inside NOT.
        scanned.put(`s${id}`, "r", rule(`NOT (NOT (${text}))`));
      }
      for (const [id, [, isRemoved]] of given.entries())
        if (isRemoved) for (const rules of [indexed, scanned]) rules.remove(`s${id}`, "r");
      for (const each of messages) {
        const copies = scanned.route(each);
        expect(indexed.route(each)).toEqual(copies);
        for (const { failure } of copies) outcomes[failure === null ? "taken" : "failed"]++;
      }
    }),
    { seed: 20, numRuns: 200 },
  );
  expect(Math.min(outcomes.taken, outcomes.failed)).toBeGreaterThan(1_000);
});

test.each([
  (n: number) => `type = 't${n}.v1' AND amount * 2 > 5`,
  (n: number) => `type LIKE 't${n}.%'`,
  (n: number) => `amount > 5 AND region = 'eu' AND type IN ('t${n}.v1', 'u${n}')`,
  (n: number) => `tenant = ${n}`,
  (n: number) => `sys.Label = 't${n}' OR sys.Label = 'u${n}'`,
])("the work for a message does not grow with the filters that miss it: %#", (filterFor) => {
  const sent = message({ type: "t7.v1", amount: 9.5, region: "eu", tenant: 7n }, { subject: "t7" });
  const steps = [10, 20_000].map((length) => {
    const rules = topic(Object.fromEntries(Array.from({ length }, (_, n) => [`s${n}`, [rule(filterFor(n))]])));
    expect(receivers(rules, sent)).toEqual(["s7"]);
    return rules.lastSteps;
  });
  expect(steps[1]).toBe(steps[0]);
});
