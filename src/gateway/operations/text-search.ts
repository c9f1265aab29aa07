import type { Match } from "../../api/types.ts";

const CHARACTERS_BEFORE = 24;
const CHARACTERS_AFTER = 120;
/** JSON is often carried in a string of other JSON, and is then escaped twice. */
const MOST_ESCAPINGS = 2;
const JSON_ESCAPE = /\\(?:u([\dA-Fa-f]{4})|(["\\/bfnrt]))/g;
const CONTROLS: Readonly<Record<string, string>> = { b: "\b", f: "\f", n: "\n", r: "\r", t: "\t" };
const WORD_CHARACTER = /[\p{L}\p{N}]/u;

/**
 * Finds text in any case, in a body as it stands or with JSON's escapes undone. White space at an end of the text
 * stands for the end of a word: a pasted "order 1 " finds `"order 1"`, and a purge still spares "order 12".
 */
export function textFinder(wanted: string): (body: string) => Match | null {
  const core = wanted.trim() || wanted;
  const needle = core.toLowerCase();
  const [beginsWord, endsWord] = [!wanted.startsWith(core), !wanted.endsWith(core)];
  const findIn = (text: string): Match | null => {
    const lower = text.toLowerCase();
    for (let start = lower.indexOf(needle); start >= 0; start = lower.indexOf(needle, start + 1)) {
      const end = start + needle.length;
      if (beginsWord && WORD_CHARACTER.test(lower.charAt(start - 1))) continue;
      if (endsWord && WORD_CHARACTER.test(lower.charAt(end))) continue;
      return excerptOf(text, offsetIn(text, lower, start), offsetIn(text, lower, end));
    }
    return null;
  };
  return (body) => {
    let text = body;
    for (let undone = 0; ; undone++) {
      const match = findIn(text);
      if (match !== null || undone === MOST_ESCAPINGS || !text.includes("\\")) return match;
      text = text.replace(JSON_ESCAPE, (_, code: string | undefined, mark: string) =>
        code === undefined ? (CONTROLS[mark] ?? mark) : String.fromCharCode(Number.parseInt(code, 16)),
      );
    }
  };
}

/** "İ" alone is longer in lower case. */
function offsetIn(text: string, lower: string, lowerOffset: number): number {
  if (lower.length === text.length) return lowerOffset;
  let offset = 0;
  for (let passed = 0; passed < lowerOffset; offset++) passed += text[offset] === "İ" ? 2 : 1;
  return offset;
}

function excerptOf(text: string, start: number, end: number): Match {
  const [from, to] = [Math.max(0, start - CHARACTERS_BEFORE), end + CHARACTERS_AFTER];
  return {
    before: (from > 0 ? "…" : "") + text.slice(from, start).replace(/^[\uDC00-\uDFFF]/, ""),
    text: text.slice(start, end),
    after: text.slice(end, to).replace(/[\uD800-\uDBFF]$/, "") + (to < text.length ? "…" : ""),
  };
}
