import type { ServerResponse } from "node:http";

const ESCAPES: Readonly<Record<string, string>> = { "&": "&amp;", "<": "&lt;", ">": "&gt;" };
const MARKUP_OR_NOT_XML = /[&<>]|[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu;

/** The error body of Azure's HTTP interfaces. */
export function sendXmlError(response: ServerResponse, status: number, detail: string): void {
  const text = detail.replace(MARKUP_OR_NOT_XML, (character) => ESCAPES[character] ?? "\ufffd");
  const body = `<Error><Code>${status}</Code><Detail>${text}</Detail></Error>`;
  response.writeHead(status, {
    "Content-Type": "application/xml; charset=utf-8",
    "Content-Length": Buffer.byteLength(body),
    "X-Content-Type-Options": "nosniff",
  });
  response.end(body);
}
