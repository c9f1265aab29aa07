import { DOMParser, type Element, Node, XMLSerializer } from "@xmldom/xmldom";
import { parseDuration } from "../model/durations.ts";
import { RefusalError } from "../model/errors.ts";
import { excerpt } from "../model/names.ts";
import { UTC_TIME } from "../model/readers.ts";
import { isXmlText } from "./xml-text.ts";
import type { Xml } from "./xml-writer.ts";

/** Room for a correlation filter on 64 KB of properties, in UTF-16. */
export const MAX_BODY_BYTES = 512 * 1024;

/** Bounds nesting too. A description with twelve authorization rules has under 400. */
const MAX_TAGS = 5000;

const XSI = "http://www.w3.org/2001/XMLSchema-instance";

export function badXml(message: string): RefusalError {
  return new RefusalError("badArgument", message);
}

export function parseXml(body: string): XmlElement {
  const text = body.trim();
  if (text === "") throw badXml("The request has no body. It needs an Atom entry that holds a description.");
  return parseXmlOf("request", text, MAX_TAGS);
}

export function parseXmlOf(holder: "request" | "file", text: string, maxTags: number): XmlElement {
  if (/<!(DOCTYPE|ENTITY)/i.test(text)) throw badXml(`The ${holder}'s XML may not have a document type declaration.`);
  if (text.split("<", maxTags + 2).length > maxTags + 1) throw badXml(`The ${holder}'s XML has over ${maxTags} tags.`);
  // The parser's own words are not passed on, because they quote the document, which may hold keys.
  let position = "";
  const parser = new DOMParser({
    // By default it follows XML 1.1, which would change U+0085 and U+2028 in users' text.
    normalizeLineEndings: (source) => source.replace(/\r\n?/g, "\n"),
    onError: (level, message, { locator }) => {
      if (level === "warning") return;
      if (locator?.lineNumber > 0) position = ` near line ${locator.lineNumber}, column ${locator.columnNumber}`;
      throw new Error(message);
    },
  });
  let root: Element | null = null;
  try {
    root = parser.parseFromString(text, "text/xml").documentElement;
  } catch {
    // Reported below.
  }
  const subject = holder === "file" ? "file" : "request's body";
  if (root === null) throw badXml(`The ${subject} is not well-formed XML${position}.`);
  return new XmlElement(root);
}

/** An element, read by local names: the SDKs agree on those, but not on prefixes or order. */
export class XmlElement {
  constructor(private readonly element: Element) {}

  get name(): string {
    return this.element.localName ?? "";
  }

  get line(): number {
    return this.element.lineNumber ?? 1;
  }

  /** As XML, with other texts in the children named, or with null without them. */
  rewritten(changes: Readonly<Record<string, string | null>>): Xml {
    const copy = this.element.cloneNode(true) as Element;
    for (const { element, name } of new XmlElement(copy).children()) {
      const text = changes[name];
      if (text === null) copy.removeChild(element);
      else if (text !== undefined) element.textContent = text;
    }
    // A parser would take a bare carriage return for a line feed.
    return new XMLSerializer().serializeToString(copy).replaceAll("\r", "&#13;") as Xml;
  }

  attribute(name: string): string | null {
    return this.element.getAttribute(name);
  }

  /** The local part of its `xsi:type`. */
  get type(): string | null {
    const type = this.element.getAttributeNS(XSI, "type") || this.element.getAttribute("type");
    return type ? type.slice(type.indexOf(":") + 1) : null;
  }

  get text(): string {
    const text = [...this.element.childNodes]
      .filter((node) => node.nodeType === Node.TEXT_NODE || node.nodeType === Node.CDATA_SECTION_NODE)
      .map((node) => node.nodeValue)
      .join("");
    if (!isXmlText(text)) throw badXml(`${this.name} holds a character that XML does not allow.`);
    return text;
  }

  /** Those marked `xsi:nil` count as absent. */
  children(name?: string): XmlElement[] {
    return [...this.element.childNodes]
      .filter((node): node is Element => node.nodeType === Node.ELEMENT_NODE)
      .filter(
        (child) => (name === undefined || child.localName === name) && child.getAttributeNS(XSI, "nil") !== "true",
      )
      .map((child) => new XmlElement(child));
  }

  child(name: string): XmlElement | undefined {
    return this.children(name)[0];
  }

  /** Whether it holds no text at any depth, and so says nothing. */
  get isBlank(): boolean {
    return (this.element.textContent ?? "").trim() === "";
  }

  /** Refuses a child that says something and would not be read: one of another name, or a second that disagrees. */
  checkChildren(names: readonly string[]): void {
    const texts = new Map<string, string | null>();
    for (const { name, element } of this.children().filter((child) => !child.isBlank)) {
      if (!names.includes(name)) throw badXml(`The element '${excerpt(name)}' is not supported in ${this.name}.`);
      if ((texts.get(name) ?? element.textContent) !== element.textContent) {
        throw badXml(`${name} is given twice in ${this.name}, with different values.`);
      }
      texts.set(name, element.textContent);
    }
  }

  /** The text of a child that is there and is not blank. */
  word(name: string): string | undefined {
    return this.child(name)?.text.trim() || undefined;
  }
}

/** A type of XML Schema: how to read it, and what to call it when that fails. */
export interface Scalar<Value> {
  readonly expected: string;
  parse(text: string): Value | null;
}

const BOOLEANS = new Map([
  ["true", true],
  ["1", true],
  ["false", false],
  ["0", false],
]);

export const BOOLEAN: Scalar<boolean> = {
  expected: "true or false",
  parse: (text) => BOOLEANS.get(text.toLowerCase()) ?? null,
};

export const INTEGER: Scalar<bigint> = {
  expected: "a whole number that fits 64 bits",
  parse: (text) =>
    /^[+-]?\d{1,19}$/.test(text) && BigInt.asIntN(64, BigInt(text)) === BigInt(text) ? BigInt(text) : null,
};

export const DOUBLE: Scalar<number> = {
  expected: "a finite number",
  parse: (text) => (/^[+-]?[\d.]+(e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text)) ? Number(text) : null),
};

export const DURATION: Scalar<number> = { expected: "an ISO 8601 duration, such as PT30S", parse: parseDuration };

/** Python leaves the zone out of a time that has none. */
export const DATE_TIME: Scalar<number> = { expected: UTC_TIME.expected, parse: UTC_TIME.read };

export function readScalar<Value>(scalar: Scalar<Value>, name: string, text: string): Value {
  const value = scalar.parse(text.trim());
  if (value === null) throw badXml(`${name} cannot be '${excerpt(text)}': it must be ${scalar.expected}.`);
  return value;
}
