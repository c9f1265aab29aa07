import { escapeXml } from "./xml-text.ts";

/** Markup in which all text has been escaped. Only this file and `XmlElement` can make it. */
export type Xml = string & { readonly escaped: unique symbol };

export type Attributes = Readonly<Record<string, string>>;

/** What is null is left out. */
export type Children = ReadonlyArray<Xml | null>;

function tag(name: string, content: string, attributes: Attributes): Xml {
  const pairs = Object.entries(attributes).map(
    ([key, value]) => ` ${key}="${escapeXml(value).replaceAll('"', "&quot;")}"`,
  );
  const start = `${name}${pairs.join("")}`;
  return (content === "" ? `<${start}/>` : `<${start}>${content}</${name}>`) as Xml;
}

export function element(name: string, children: Children, attributes: Attributes = {}): Xml {
  return tag(name, children.join(""), attributes);
}

/** An element that holds text, or nothing at all if there is no value. */
export function leaf(
  name: string,
  value: string | number | boolean | null | undefined,
  attributes: Attributes = {},
): Xml | null {
  return value === null || value === undefined ? null : tag(name, escapeXml(String(value)), attributes);
}

/** As .NET writes a time: in UTC, with no trailing zeros. */
export function formatTime(timeMs: number, ticks = 0): string {
  return `${new Date(timeMs).toISOString().slice(0, -1)}${String(ticks).padStart(4, "0")}`.replace(/\.?0*$/, "Z");
}
