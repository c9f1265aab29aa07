/** JSON as people write it, with the line of every value. Keys match without case; `null` counts as left out. */

import type { Node } from "jsonc-parser";
import { nearest } from "../../base/nearest.ts";
import { RefusalError } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import type { Reader } from "../../model/readers.ts";
import { membersOf, parseJsonTree, sourceOf, withTextOnOneLine } from "../../text/json-text.ts";
import { ConfigError, describeAt, type FilePosition, type Omission } from "../config.ts";
import { entityAt, lastNodeBefore } from "./entity-at.ts";

/** A module within a module takes five levels more. */
const MAX_DEPTH = 200;

export class Document {
  readonly text: string;
  /** The first ignored key that holds something with a name, as a misspelt list of entities does. */
  omission: Omission | undefined;
  private readonly lineStarts = [0];

  constructor(
    private readonly file: string,
    written: string,
    readonly warn: (warning: string) => void,
    private readonly hasLines = true,
  ) {
    const text = written.replace(/^\uFEFF+/, "").replace(/\r\r?\n|\r/g, "\n");
    this.text = text;
    for (let at = text.indexOf("\n"); at !== -1; at = text.indexOf("\n", at + 1)) this.lineStarts.push(at + 1);
  }

  /** Resource Manager lets text in quotes span lines. */
  parse({ textSpansLines = false } = {}): Value {
    const { root, fault } = parseJsonTree(textSpansLines ? withTextOnOneLine(this.text) : this.text);
    if (fault !== null) {
      throw new ConfigError(this.placeOf(fault.offset, root && lastNodeBefore(root, fault.offset)), fault.problem);
    }
    if (root === undefined) throw new ConfigError(this.placeOf(0), 'The file is empty. It needs a "UserConfig".');
    return new Value(this, root, "The file");
  }

  placeOf(offset: number, node?: Node): FilePosition {
    let [low, high] = [0, this.lineStarts.length];
    while (high - low > 1) {
      const middle = (low + high) >>> 1;
      if ((this.lineStarts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return { file: this.file, line: this.hasLines ? low + 1 : 0, entity: entityAt(node) };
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

  get place(): FilePosition {
    return this.document.placeOf(this.node.offset, this.node);
  }

  /** As it is written in the file. */
  get source(): string {
    return sourceOf(this.document.text, this.node);
  }

  /** As `JSON.parse` would give it. `visit` hears of each object. */
  toJson(visit: (object: object, value: Value) => void, depth = 0): unknown {
    if (depth > MAX_DEPTH) this.fail("Brackets are nested too deeply.");
    if (this.type === "array") return this.list().map((item) => item.toJson(visit, depth + 1));
    if (this.type !== "object") return this.node.value;
    const members = new Map<string, Value>();
    for (const member of this.members()) {
      const isOverridden = (members.get(member.label) ?? member).source !== member.source;
      if (isOverridden)
        member.warn(`${JSON.stringify(excerpt(member.label))} is given twice, and only this one counts.`);
      members.set(member.label, member);
    }
    const object = Object.fromEntries([...members].map(([key, member]) => [key, member.toJson(visit, depth + 1)]));
    visit(object, this);
    return object;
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

  as<T>({ read, expected }: Reader<T>): T {
    return read(this.text(expected)) ?? this.refuse(expected);
  }

  /** False for what templates and generators leave where nothing is set: `{ "Label": "", "Properties": {} }`. */
  holdsAValue(): boolean {
    if (this.type === "object") return this.members().some((member) => member.holdsAValue());
    return !/^(null|false|""|\[\s*\])$/.test(this.source);
  }

  list(): Value[] {
    if (this.type !== "array") this.refuse("a list in [ ]");
    return (this.node.children ?? []).map((item) => new Value(this.document, item, `An item of ${this.label}`));
  }

  /** The members of an object, each labelled with its key as written. */
  members(): Value[] {
    if (this.type !== "object") this.refuse("an object in { }");
    return membersOf(this.node).map(([key, value]) => new Value(this.document, value, key));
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
      // `$schema` and `_comment` are notes for editors and readers.
      if (/^(\$|_|\/\/)/.test(written)) continue;
      const key = spellings.find(([spelling]) => spelling.toLowerCase() === written.toLowerCase())?.[1];
      if (key === undefined) {
        const unknown = `The key ${JSON.stringify(excerpt(written))} is unknown and is ignored.`;
        member.warn(options.explain?.(written) ?? `${unknown} Did you mean "${nearest(written, keys)}"?`);
        if (/"(Key)?Name"\s*:/i.test(member.source)) {
          const reason = `what ${JSON.stringify(excerpt(written))} holds was not read`;
          this.document.omission ??= { place: member.place, reason };
        }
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
