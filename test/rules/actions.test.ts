import { expect, test } from "vitest";
import { type Given, GUID, message, parcel, rule, topic, value } from "./builders.ts";

function copyAfter(action: string, subject = parcel) {
  const copies = topic({ s: [rule("1=1", action, "Tag")] }).route(subject);
  expect(copies).toHaveLength(1);
  return copies[0]!;
}

const REMOVED = undefined;

test.each<[string, Record<string, Given | undefined>]>([
  ["SET load = boxes * kilos; REMOVE remark", { load: 13.5, remark: REMOVED }],
  ["SET kilos = 4", { kilos: 4 }],
  ["SET boxes = 2.5", { boxes: 2.5 }],
  ["SET first = 5 SET second = first * 2", { first: 5n, second: 10n }],
  ["set a = 1, set user.b = 2;", { a: 1n, b: 2n }],
  ["SET copy = absent; REMOVE absent", {}],
  ["SET city = absent", {}],
  ["SET city = NULL", { city: null }],
  ["SET CITY = 'Nice'; REMOVE Boxes", { city: "Nice", boxes: REMOVED }],
  ["REMOVE city; SET copy = city", { city: REMOVED }],
  ["SET scratch = 1; REMOVE SCRATCH", {}],
  ["SET id = newid(); SET city = newid()", { id: { type: "guid", value: GUID }, city: GUID }],
  ["SET deadline = '2032-01-01T10:00:00'", { deadline: new Date("2032-01-01T10:00:00Z") }],
  ["SET deadline = 'soon'", { deadline: "soon" }],
  ["SET wait = '1.00:00:01.5'", { wait: { type: "duration", value: 86_401_500 } }],
  ["SET RuleName = 'forged'", {}],
])("%s changes just those properties and adds RuleName", (action, changes) => {
  const expected = Object.entries({ ...changes, RuleName: "Tag" }).map(
    ([name, given]) => [name, given === REMOVED ? null : value(given)] as const,
  );
  expect(copyAfter(action).edit).toEqual({ application: new Map(expected) });
});

test("an action sets and unsets system properties, and later steps see that", () => {
  const { edit } = copyAfter(
    "SET sys.Label = city + '/2'; SET sys.To = sys.Label; SET sys.ContentType = NULL; " +
      "SET sys.MessageId = newid(); SET sys.TimeToLive = '00:10:00'",
  );
  expect(edit?.fields).toEqual({ subject: "Lyon/2", to: "Lyon/2", contentType: null, messageId: GUID });
  expect(edit?.timeToLiveMs).toBe(600_000);
});

test("REMOVE takes every spelling of a name", () => {
  const { edit } = copyAfter("REMOVE secret", message({ Secret: "a", SECRET: "b" }));
  expect([edit?.application?.get("Secret"), edit?.application?.get("SECRET")]).toEqual([null, null]);
});

test("a blank action is no action", () => {
  expect(copyAfter(" ")).toEqual({ subscriptionId: "s", edit: null, failure: null });
});

test.each([
  ["SET a = 1; SET sys.Flavour = 'mint'", "no system property sys.Flavour"],
  ["SET sys.Subject = 'x'", "is sys.Label"],
  ["SET a = boxes / 0", "Division by zero"],
  ["SET a = photo", "binary"],
  ["SET sys.Label = deadline", "cannot hold"],
  ["SET sys.TimeToLive = '00:00:00'", "positive duration"],
  [`SET sys.SessionId = '${"s".repeat(129)}'`, "at most 128"],
  ["SET city = city + city + city;".repeat(32), "longer than 32768"],
  [`${"SET city = city + city;".repeat(13)} SET b = city; SET c = city`, "the limit is 65536"],
])("a failing action yields the unchanged message and the reason (%#)", (action, reason) => {
  expect(copyAfter(action)).toEqual({ subscriptionId: "s", edit: null, failure: expect.stringContaining(reason) });
});
