import { isUtf8 } from "node:buffer";

/** Text as editors and shells save it: UTF-8, UTF-16 (PowerShell's `>`) or Windows-1252, with any line ends. */
export function decodeText(bytes: Buffer): string {
  return decode(bytes)
    .replace(/^\uFEFF+/, "")
    .replace(/\r\r?\n|\r/g, "\n");
}

function decode(bytes: Buffer): string {
  const [first, second] = bytes;
  // JSON starts with an ASCII character, so a zero byte beside it shows UTF-16 even without a byte order mark.
  if ((first === 0xff && second === 0xfe) || second === 0) return bytes.toString("utf16le");
  if ((first === 0xfe && second === 0xff) || first === 0) return new TextDecoder("utf-16be").decode(bytes);
  if (isUtf8(bytes)) return bytes.toString();
  // Some releases of Node mistake this encoding for Latin-1, except when they stream.
  return new TextDecoder("windows-1252").decode(bytes, { stream: true });
}
