/** JSON as people write it, with the line of every value. Keys match without case; `null` counts as left out. */

import { type Node, type ParseError, parseTree, printParseErrorCode } from "jsonc-parser";
import { RefusalError } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import { ConfigError, describeAt, type Place } from "./config.ts";
import { nearest } from "./nearest.ts";

const SYNTAX_PROBLEMS: Readonly<Record<string, string>> = {
  InvalidSymbol: "keys and text need straight double quotes, and true, false and null are in lower case",
  InvalidNumberFormat: "the number is malformed",
  PropertyNameExpected: "a key in double quotes was expected",
  ValueExpected: "a value was expected",
  ColonExpected: "a colon was expected",
  CommaExpected: "a comma is missing before it",
  CloseBraceExpected: "a } was expected",
  CloseBracketExpected: "a ] was expected",
  EndOfFileExpected: "nothing may follow the last }",
  UnexpectedEndOfComment: "the comment is not closed",
  UnexpectedEndOfString: "the text has no closing quote on its line",
  InvalidEscapeCharacter: "a backslash in text must be doubled",
};

/** Text pasted from a web page is often indented with no-break spaces. Those within quotes are meant, and stay. */
function withPlainSpaces(text: string): string {
  if (!text.includes("\u00a0")) return text;
  return text.replace(/"(?:[^"\\\n]|\\.)*"?|\/\/.*|\/\*[\s\S]*?(?:\*\/|$)|\u00a0/g, (match) =>
    match === "\u00a0" ? " " : match,
  );
}

export class Document {
  private readonly lineStarts = [0];

  constructor(
    private readonly file: string,
    readonly text: string,
    readonly warn: (warning: string) => void,
  ) {
    for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) this.lineStarts.push(at + 1);
  }

  parse(): Value {
    const errors: ParseError[] = [];
    let root: Node | undefined;
    try {
      root = parseTree(withPlainSpaces(this.text), errors, { allowTrailingComma: true, allowEmptyContent: true });
    } catch {
      throw new ConfigError(this.placeOf(0), "Brackets are nested too deeply.");
    }
    const [error] = errors;
    if (error !== undefined) {
      // A long run of text could be a key, and errors are logged.
      const token = JSON.stringify(this.text.slice(error.offset, error.offset + Math.min(error.length, 16)));
      const problem = SYNTAX_PROBLEMS[printParseErrorCode(error.error)] ?? "it holds a character that JSON forbids";
      const where = error.length === 0 ? "the end of the file" : token;
      throw new ConfigError(this.placeOf(error.offset), `This is not valid JSON at ${where}: ${problem}.`);
    }
    if (root === undefined) throw new ConfigError(this.placeOf(0), 'The file is empty. It needs a "UserConfig".');
    return new Value(this, root, "The file");
  }

  placeOf(offset: number): Place {
    let [low, high] = [0, this.lineStarts.length];
    while (high - low > 1) {
      const middle = (low + high) >>> 1;
      if ((this.lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return { file: this.file, line: low + 1 };
  }
}

export class Value {
  constructor(
    private readonly document: Document,
    private readonly node: Node,
    /** What an error calls it. */
    readonly label: string,
  ) {}

  get type(): Node["type"] {
    return this.node.type;
  }

  get place(): Place {
    return this.document.placeOf(this.node.offset);
  }

  /** As it is written in the file. */
  get source(): string {
    return this.document.text.slice(this.node.offset, this.node.offset + this.node.length);
  }

  fail(problem: string): never {
    throw new ConfigError(this.place, problem);
  }

  refuse(allowed: string): never {
    const shown = this.type === "object" ? "{…}" : this.type === "array" ? "[…]" : excerpt(this.source);
    this.fail(`${this.label} cannot be ${shown}: it must be ${allowed}.`);
  }

  warn(problem: string): void {
    this.document.warn(describeAt(this.place, problem));
  }

  /** Gives this line to whatever the check refuses. */
  checked<T>(check: () => T): T {
    try {
      return check();
    } catch (error) {
      if (error instanceof RefusalError && !(error instanceof ConfigError)) this.fail(error.message);
      throw error;
    }
  }

  /** A string, number or boolean as text, since people quote and unquote them freely. */
  text(allowed = "text"): string {
    if (this.type === "object" || this.type === "array") this.refuse(allowed);
    return this.type === "string" ? this.node.value : this.source;
  }

  boolean(): boolean {
    return this.oneOf(["true", "false"]) === "true";
  }

  number(): number {
    const text = this.text("a number").trim();
    return /^[+-]?\d+(\.\d+)?(e[+-]?\d+)?$/i.test(text) ? Number(text) : this.refuse("a number, in digits");
  }

  oneOf<Choice extends string>(choices: readonly Choice[]): Choice {
    const allowed = `one of ${choices.join(", ")}`;
    const text = this.text(allowed).trim().toLowerCase();
    return choices.find((choice) => choice.toLowerCase() === text) ?? this.refuse(allowed);
  }

  list(): Value[] {
    if (this.type !== "array") this.refuse("a list in [ ]");
    return (this.node.children ?? []).map((item) => new Value(this.document, item, `An item of ${this.label}`));
  }

  /** The members of an object, each labelled with its key as written. */
  members(): Value[] {
    if (this.type !== "object") this.refuse("an object in { }");
    return (this.node.children ?? []).flatMap(({ children: [key, value] = [] }) =>
      key && value ? new Value(this.document, value, key.value) : [],
    );
  }

  /** Warns of keys that are not known here. `explain` may know why one is out of place. */
  section<Key extends string>(
    keys: readonly Key[],
    options: { aliases?: Readonly<Record<string, Key>>; explain?(key: string): string | undefined } = {},
  ): Section<Key> {
    const spellings = [...keys.map((key) => [key, key] as const), ...Object.entries(options.aliases ?? {})];
    const found = new Map<Key, Value>();
    for (const member of this.members()) {
      const written = member.label.trim();
      const key = spellings.find(([spelling]) => spelling.toLowerCase() === written.toLowerCase())?.[1];
      if (key === undefined) {
        // `$schema` and `_comment` are notes for editors and readers.
        if (/^(\$|_|\/\/)/.test(written)) continue;
        const unknown = `The key ${JSON.stringify(excerpt(written))} is unknown and is ignored.`;
        member.warn(options.explain?.(written) ?? `${unknown} Did you mean "${nearest(written, keys)}"?`);
      } else if (member.type !== "null") {
        const earlier = found.get(key);
        if (earlier) member.fail(`${key} is given twice, here and on line ${earlier.place.line}. Keep one.`);
        found.set(key, new Value(this.document, member.node, key));
      }
    }
    return new Section(this, found);
  }
}

export class Section<Key extends string> {
  constructor(
    private readonly value: Value,
    private readonly members: ReadonlyMap<Key, Value>,
  ) {}

  get(key: Key): Value | undefined {
    return this.members.get(key);
  }

  require(key: Key): Value {
    return this.get(key) ?? this.value.fail(`${this.value.label} needs the key "${key}".`);
  }

  list(key: Key): Value[] {
    return this.get(key)?.list() ?? [];
  }
}
