/** Puts the templates that one links to by `relativePath` in it, as modules. */

import { dirname, join } from "node:path";
import type { Node } from "jsonc-parser";
import { membersOf, parseJsonTree, withTextOnOneLine } from "../text/json-text.ts";
import type { Warn } from "./config.ts";
import { Document } from "./config-file/document.ts";
import { textOf } from "./config-file/read.ts";

/** This also ends a ring of links. */
const MAX_LINKS = 1000;
const MAX_DEPTH = 20;

function memberOf(node: Node | undefined, key: string): Node | undefined {
  return node?.type === "object" ? membersOf(node).find(([name]) => name.toLowerCase() === key)?.[1] : undefined;
}

/** In the file's order. One whose path or parameters would have to be worked out or fetched stays a link. */
function* linksIn(template: Node | undefined): Generator<{ readonly property: Node; readonly path: string }> {
  for (const child of memberOf(template, "resources")?.children ?? []) {
    const properties = memberOf(child.type === "property" ? child.children?.[1] : child, "properties");
    const link = memberOf(properties, "templatelink");
    const path: unknown = memberOf(link, "relativepath")?.value;
    const isPlain = ["parameterslink", "expressionevaluationoptions"].every((key) => !memberOf(properties, key));
    if (link?.parent && isPlain && typeof path === "string" && !path.startsWith("["))
      yield { property: link.parent, path };
    else yield* linksIn(memberOf(properties, "template"));
  }
}

export class LinkedTemplates {
  private count = 0;

  constructor(
    private readonly read: (file: string) => Promise<Buffer>,
    private readonly warn: Warn,
  ) {}

  /** The text keeps its line numbers. A fault in it is left for its reader to name. */
  async embedIn(file: string, written: string, depth = 0): Promise<string> {
    const text = written.replace(/^\uFEFF+/, "").replace(/\r\r?\n|\r/g, "\n");
    const { root, fault } = parseJsonTree(withTextOnOneLine(text));
    if (fault !== null) return text;
    let [result, end] = ["", 0];
    for (const { property, path } of linksIn(root)) {
      if (++this.count > MAX_LINKS || depth === MAX_DEPTH)
        throw new Error(`${file}: Templates link to each other in a ring, or to over ${MAX_LINKS} others.`);
      const linked = join(dirname(file), path);
      const whole = await this.embedIn(linked, textOf(linked, await this.read(linked)), depth + 1);
      const template = new Document(linked, whole, this.warn).parse({ textSpansLines: true }).toJson(() => {});
      const breaks = text.slice(property.offset, property.offset + property.length).replace(/[^\n]/g, "");
      result += text.slice(end, property.offset);
      result += `"expressionEvaluationOptions":{"scope":"inner"},"template":${JSON.stringify(template)}${breaks}`;
      end = property.offset + property.length;
    }
    return result + text.slice(end);
  }
}
