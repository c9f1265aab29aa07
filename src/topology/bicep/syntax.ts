/** Values as Bicep writes them. */

/** Written as it is. */
export class Code {
  constructor(readonly text: string) {}
}

const ESCAPES: Readonly<Record<string, string>> = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

function quoted(text: string): string {
  const escaped = text
    .replace(/[\\']|\$(?=\{)/g, "\\$&")
    .replace(/[\p{Cc}\u2028\u2029\uFEFF]/gu, (sign) => ESCAPES[sign] ?? `\\u{${sign.charCodeAt(0).toString(16)}}`);
  return `'${escaped}'`;
}

/** Members that are undefined are left out. */
export function bicepOf(value: unknown, indent = ""): string {
  if (value instanceof Code) return value.text;
  if (typeof value === "string") return quoted(value);
  // Bicep has no fractions, and what reads these takes a number in quotes.
  if (typeof value === "number" && !Number.isSafeInteger(value)) return quoted(String(value));
  if (typeof value !== "object" || value === null) return String(value);
  const inner = `${indent}  `;
  const keyOf = (key: string): string => (/^(?!(true|false|null)$)[a-z_]\w*$/i.test(key) ? key : quoted(key));
  const lines = Object.entries(value)
    .filter(([, member]) => member !== undefined)
    .map(([key, member]) => `${inner}${Array.isArray(value) ? "" : `${keyOf(key)}: `}${bicepOf(member, inner)}\n`);
  const [open, close] = Array.isArray(value) ? "[]" : "{}";
  return lines.length === 0 ? `${open}${close}` : `${open}\n${lines.join("")}${indent}${close}`;
}
