import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { Pager } from "./table.tsx";

const PAGE_BYTES = 4096;
const GROUP_BYTES = 8;

function hex(value: number, digits: number): string {
  return value.toString(16).padStart(digits, "0");
}

function lineOf(bytes: Uint8Array, offset: number, width: number): VNode {
  const line = [...bytes.subarray(offset, offset + width)];
  const pairs = Array.from({ length: width }, (_, index) => {
    const byte = line[index];
    return `${index % GROUP_BYTES === 0 ? " " : ""} ${byte === undefined ? "  " : hex(byte, 2)}`;
  });
  const text = line.map((byte) => (byte >= 0x20 && byte < 0x7f ? String.fromCharCode(byte) : "·"));
  return (
    <div key={offset}>
      <span data-token="name">{hex(offset, Math.max(4, hex(bytes.length, 0).length))}</span>
      {`${pairs.join("")}  `}
      <span data-token="text">{text.join("")}</span>
    </div>
  );
}

/** Offsets, bytes and the ASCII among them, a page at a time. */
export function HexDump({ bytes }: { readonly bytes: Uint8Array }): VNode {
  const [page, setPage] = useState(0);
  const width = matchMedia("(width > 44rem)").matches ? 2 * GROUP_BYTES : GROUP_BYTES;
  const start = page * PAGE_BYTES;
  const lines = Math.ceil(Math.min(PAGE_BYTES, bytes.length - start) / width);
  return (
    <>
      <pre key={page} class="code hex">
        {Array.from({ length: lines }, (_, index) => lineOf(bytes, start + index * width, width))}
      </pre>
      <Pager page={page} hasNext={start + PAGE_BYTES < bytes.length} onChange={setPage} />
    </>
  );
}
