import { expect, onTestFinished, test } from "vitest";
import { OpenDatabase } from "../../src/store/sqlite/worker/connection.ts";
import { takeWithin } from "../../src/store/sqlite/worker/take-within.ts";

test("rows past the limit are not read, and a row that fails does not fail the statement's next use", () => {
  const database = new OpenDatabase(null, "test store", 1024);
  onTestFinished(() => database.close());
  const statement = database.statement("SELECT json(value) AS text FROM json_each(?)");
  const take = (mostBytes: number, ...texts: string[]) =>
    takeWithin(statement.iterate<{ text: string }>(JSON.stringify(texts)), mostBytes, ({ text }) => text.length).length;

  expect(take(3, "10", "20", "not JSON")).toBe(2);
  expect(() => take(5, "10", "20", "not JSON")).toThrow("malformed JSON");
  expect(take(5, "10")).toBe(1);
});
