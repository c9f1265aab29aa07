/** JSON as Resource Manager reads it: names in any case, and numbers and booleans with or without quotes. */

import { RefusalError } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import { type Reader, readOrRefuse } from "../../model/readers.ts";
import { isJsonObject, scalarText } from "../../text/json-text.ts";

/** Hears the path of a member that means nothing to us, such as `properties.lockDuraton`. */
export type UnknownMember = (path: string) => void;

export const TEXT: Reader<string> = { expected: "text", read: (text) => text };

export function refuseUnknown(path: string): never {
  throw new RefusalError("badArgument", `'${excerpt(path)}' is not a property of this resource.`);
}

/** The members of one object. Null and "" count as left out, and so does the object itself. */
export class Members {
  private readonly byName = new Map<string, readonly [written: string, value: unknown]>();

  /** `path` is "" for a whole request. */
  constructor(
    value: unknown,
    private readonly path: string,
  ) {
    if (value === undefined || value === null) return;
    if (!isJsonObject(value)) throw new RefusalError("badArgument", `${path || "The body"} must be a JSON object.`);
    for (const member of Object.entries(value)) {
      const name = member[0].toLowerCase();
      if (this.byName.has(name)) throw new RefusalError("badArgument", `${this.pathOf(member[0])} is given twice.`);
      this.byName.set(name, member);
    }
  }

  pathOf(name: string): string {
    return this.path === "" ? excerpt(name) : `${this.path}.${excerpt(name)}`;
  }

  get(name: string): unknown {
    const value = this.byName.get(name.toLowerCase())?.[1];
    return value === null || value === "" ? undefined : value;
  }

  read<Value>(name: string, reader: Reader<Value>): Value | undefined {
    const value = this.get(name);
    return value === undefined ? undefined : readScalar(reader, this.pathOf(name), value);
  }

  require<Value>(name: string, reader: Reader<Value>): Value {
    const value = this.read(name, reader);
    if (value !== undefined) return value;
    throw new RefusalError("badArgument", `${this.pathOf(name)} is required: it must be ${reader.expected}.`);
  }

  object(name: string): Members {
    return new Members(this.get(name), this.pathOf(name));
  }

  list(name: string): readonly unknown[] {
    const value = this.get(name) ?? [];
    if (Array.isArray(value)) return value;
    throw new RefusalError("badArgument", `${this.pathOf(name)} must be a list.`);
  }

  /** An object whose names are the user's own, so that case counts and "" is a value. */
  texts(name: string): Array<[name: string, text: string]> {
    const value = this.get(name) ?? {};
    if (!isJsonObject(value)) throw new RefusalError("badArgument", `${this.pathOf(name)} must be a JSON object.`);
    return Object.entries(value).map(([key, each]) => [
      key,
      readScalar(TEXT, this.pathOf(`${name}.${key}`), each ?? ""),
    ]);
  }

  allowOnly(names: readonly string[], onUnknown: UnknownMember = refuseUnknown): this {
    const allowed = new Set(names.map((name) => name.toLowerCase()));
    for (const [name, [written]] of this.byName) {
      if (!allowed.has(name) && this.get(name) !== undefined) onUnknown(this.pathOf(written));
    }
    return this;
  }
}

export function readScalar<Value>(reader: Reader<Value>, path: string, value: unknown): Value {
  const text = scalarText(value);
  if (text === null) throw new RefusalError("badArgument", `${path} must be ${reader.expected}.`);
  return readOrRefuse(reader, path, text);
}
