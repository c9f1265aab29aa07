import { checkName, excerpt, type NameKind } from "../../model/names.ts";
import type { XmlElement } from "../../text/xml-reader.ts";
import { checked } from "../checked.ts";
import { ConfigError, describeAt, type FilePosition, type Warn } from "../config.ts";

/** An element of an export, with its line and the entity that it belongs to. */
export class Part {
  readonly place: FilePosition;

  constructor(
    readonly element: XmlElement,
    within: FilePosition,
    private readonly onWarning: Warn,
    readonly name = "",
  ) {
    this.place = { ...within, line: element.line };
  }

  readonly warn = (problem: string): void => this.onWarning(describeAt(this.place, problem));

  fail(problem: string): never {
    throw new ConfigError(this.place, problem);
  }

  children(name?: string): Part[] {
    return this.element.children(name).map((child) => new Part(child, this.place, this.onWarning));
  }

  /** The items of the lists so named. It warns of anything else in them. */
  list(name: string, itemName: string): Part[] {
    return this.children(name)
      .flatMap((list) => list.children())
      .filter(({ element, warn }) => {
        if (element.name !== itemName)
          warn(`The element ${excerpt(element.name)} is unknown in ${name} and is ignored.`);
        return element.name === itemName;
      });
  }

  /** As the entity whose name is in that child. */
  named(kind: NameKind, child: string): Part {
    const name =
      checked(this.place, () => this.element.word(child)) ?? this.fail(`A ${this.element.name} needs a ${child}.`);
    checked(this.place, () => checkName(kind, name));
    const entity = `${kind} '${name}'${this.place.entity === null ? "" : ` of ${this.place.entity}`}`;
    return new Part(this.element, { ...this.place, entity }, this.onWarning, name);
  }
}
