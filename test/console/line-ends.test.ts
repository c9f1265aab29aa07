import { expect, test } from "vitest";
import { withLineEndsOf } from "../../console/lib/line-ends.ts";

test.each([
  ["a\r\nb\nc", "a!\nb\nc!", "a!\r\nb\nc!"],
  ["a\r\nb\r\nc\nd", "a\nnew\nb\nc\nd", "a\r\nnew\r\nb\r\nc\nd"],
  ["a\r\nb\r\nc\nd", "a\nc\nd", "a\r\nc\nd"],
  ["a\r\nb\r\nc\nd", "a\nbc\nd", "a\r\nbc\nd"],
  ["a\nb\r\nc\r\n", "new\na\nb\nc\n", "new\r\na\nb\r\nc\r\n"],
  ["a\rb\r", "a\nb\n\n", "a\rb\r\r"],
  ["a\r\nb", "all\nof it\nnew", "all\r\nof it\r\nnew"],
  ["a\nb", "a\n\nb", "a\n\nb"],
])("%j, edited in a text area to %j, is %j", (old, typed, expected) => {
  expect(withLineEndsOf(old, typed)).toBe(expected);
});
