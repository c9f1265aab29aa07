import { applyEdits, format } from "jsonc-parser";
import type { VNode } from "preact";
import { useMemo, useState } from "preact/hooks";
import type { Message, StoredMessage } from "../../src/api/types.ts";
import { saveFile } from "../lib/files.ts";
import { formatBytes } from "../lib/format.ts";
import { Button } from "../ui/button.tsx";
import { Code } from "../ui/code.tsx";
import { type Choices, Segments } from "../ui/fields.tsx";
import { HexDump } from "../ui/hex-dump.tsx";
import { Badge, CopyButton } from "../ui/text.tsx";

const MAX_SHOWN_CHARACTERS = 100_000;
/** Indenting makes deeply nested text grow with the square of its length. */
const MAX_INDENTED_DEPTH = 32;

function isTooDeep(json: string): boolean {
  let depth = 0;
  for (const [token] of json.matchAll(/"(?:[^"\\]|\\.)*"|[[\]{}]/g)) {
    if (token === "]" || token === "}") depth--;
    else if (token.length === 1 && ++depth > MAX_INDENTED_DEPTH) return true;
  }
  return false;
}

/** Only white space changes: parsing and printing would round long numbers and drop repeated names. */
function indented(text: string): string | null {
  if (text.length > MAX_SHOWN_CHARACTERS) return null;
  try {
    JSON.parse(text);
  } catch {
    return null;
  }
  return isTooDeep(text) ? null : applyEdits(text, format(text, undefined, { insertSpaces: true, tabSize: 2 }));
}

type View = "json" | "raw" | "hex";

function bytesOf({ body, bodyEncoding }: Pick<Message, "body" | "bodyEncoding">): Uint8Array<ArrayBuffer> {
  if (bodyEncoding !== "base64") return new TextEncoder().encode(body);
  const binary = atob(body);
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  return bytes;
}

interface BodyProps extends Pick<StoredMessage, "body" | "bodyEncoding" | "bodyKind"> {
  /** Of the file that it is saved as. */
  readonly name: string;
}

export function Body({ body, bodyEncoding, bodyKind, name }: BodyProps): VNode {
  const isBytes = bodyEncoding === "base64";
  const json = useMemo(() => (isBytes ? null : indented(body)), [body, isBytes]);
  const bytes = useMemo(() => bytesOf({ body, bodyEncoding }), [body, bodyEncoding]);
  const [chosen, setChosen] = useState<View | null>(null);
  const views: Choices<View> = isBytes
    ? [
        ["hex", "Hex"],
        ["raw", "Base64"],
      ]
    : [...(json === null ? [] : [["json", "JSON"] as const]), ["raw", "Raw"], ["hex", "Hex"]];
  const view = (views.find(([each]) => each === chosen) ?? views[0])?.[0] ?? "raw";
  const text = view === "json" && json !== null ? json : body.slice(0, MAX_SHOWN_CHARACTERS);
  return (
    <section aria-label="Body">
      <div class="spread">
        <div class="actions">
          <h3>Body</h3>
          {bodyKind && <Badge tone="info">AMQP {bodyKind}</Badge>}
          <small>{formatBytes(bytes.length)}</small>
        </div>
        <div class="actions">
          <Segments label="View" value={view} choices={views} onChange={setChosen} />
          <CopyButton what="body" text={body} />
          <Button icon="download" label="Save the body" onClick={() => saveFile(name, [bytes])} />
        </div>
      </div>
      {view === "hex" ? <HexDump bytes={bytes} /> : <Code text={text} isColoured={view === "json"} />}
      {view === "hex" && bodyKind && json !== null && (
        <p class="footnote">These are the bytes of its text, and not of its AMQP encoding.</p>
      )}
      {view === "raw" && body.length > MAX_SHOWN_CHARACTERS && (
        <p class="footnote">Only the start is shown. Save the body to see it all.</p>
      )}
    </section>
  );
}
