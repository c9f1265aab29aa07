/** Files of messages: JSON Lines as an export writes them, and as editors, shells and `jq` leave them. */

import { isUtf8 } from "node:buffer";
import { findNodeAtLocation, parseTree } from "jsonc-parser";
import { RefusalError } from "../../../model/errors.ts";
import { excerpt } from "../../../model/names.ts";
import { decodeText } from "../../config-file/decode.ts";
import type { Message } from "../api-types.ts";
import { brokerFields, message } from "../schemas/messages.ts";
import { validate } from "../validation.ts";

export interface FileMessage {
  readonly line: number;
  readonly message: Message;
}

const byte = (character: string): number => character.charCodeAt(0);
const [OPEN, CLOSE, QUOTE, BACKSLASH, LINE_FEED, RETURN] = [...'{}"\\\n\r'].map(byte);
const BYTE_ORDER_MARK = Buffer.from("\uFEFF");

/** White space, what makes a JSON array of the messages, and the marks that DOS and RFC 7464 put around text. */
const BETWEEN_MESSAGES = new Set([..." \t\r\n,[]\x1a\x1e"].map(byte));

const FIELDS = new Map(
  [...Object.keys(message.shape), ...Object.keys(brokerFields)].map((name) => [name.toLowerCase(), name]),
);

/** Throws a refusal that names the line. The file stays bytes, since it may be longer than a string can be. */
export function* readMessageFile(file: Buffer): Generator<FileMessage> {
  const isWide = file[0] === 0 || file[1] === 0 || !isUtf8(file);
  for (const { line, text } of topLevelObjects(isWide ? Buffer.from(decodeText(file)) : file)) {
    yield { line, message: atLine(line, () => parseMessage(text)) };
  }
}

export function atLine<T>(line: number, read: () => T): T {
  try {
    return read();
  } catch (error) {
    if (error instanceof RefusalError) throw new RefusalError(error.kind, `Line ${line}: ${error.message}`);
    throw error;
  }
}

function* topLevelObjects(bytes: Buffer): Generator<{ line: number; text: string }> {
  let line = 1;
  let opening = { line, offset: 0 };
  let depth = 0;
  let isInText = false;
  for (let offset = 0; offset < bytes.length; offset++) {
    const next = bytes[offset] ?? 0;
    if (next === LINE_FEED || (next === RETURN && bytes[offset + 1] !== LINE_FEED && bytes[offset + 1] !== RETURN)) {
      if (isInText) throw refusal(line, "A quotation mark is not closed. Within text, write a line break as \\n.");
      line++;
    } else if (isInText) {
      if (next === BACKSLASH) offset++;
      else if (next === QUOTE) isInText = false;
    } else if (next === OPEN) {
      if (depth++ === 0) opening = { line, offset };
    } else if (depth > 0) {
      if (next === QUOTE) isInText = true;
      else if (next === CLOSE && --depth === 0) {
        yield { line: opening.line, text: bytes.toString("utf8", opening.offset, offset + 1) };
      }
    } else if (bytes.subarray(offset, offset + BYTE_ORDER_MARK.length).equals(BYTE_ORDER_MARK)) {
      // Files that were joined each bring their own.
      offset += BYTE_ORDER_MARK.length - 1;
    } else if (!BETWEEN_MESSAGES.has(next)) {
      throw refusal(line, 'Each message must be a JSON object, such as {"body":"hello"}.');
    }
  }
  if (depth > 0) throw refusal(opening.line, "This message has no closing brace. The file may have been cut short.");
}

function refusal(line: number, problem: string): RefusalError {
  return new RefusalError("badArgument", `Line ${line}: ${problem}`);
}

function parseMessage(text: string): Message {
  const fields: Record<string, unknown> = {};
  for (const [written, value] of Object.entries(parseObject(text))) {
    const name = FIELDS.get(written.toLowerCase().replaceAll("_", ""));
    if (name === undefined) {
      const known = Object.keys(message.shape).join(", ");
      throw new RefusalError("badArgument", `A message has no field '${excerpt(written)}'. Its fields are ${known}.`);
    }
    if (name in fields) throw new RefusalError("badArgument", `The field '${name}' is given twice.`);
    if (name === "bodyTruncated" && value === true) {
      throw new RefusalError("badArgument", "This message's body was cut short for display. Export it instead.");
    }
    if (name === "body") fields.body = typeof value === "string" ? value : jsonBody(text, written, value);
    else if (value !== null && !(name in brokerFields)) fields[name] = value;
  }
  return validate(message, fields, "the message");
}

function parseObject(text: string): object {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new RefusalError("badArgument", `This is not valid JSON: ${excerpt((error as Error).message)}`);
  }
}

/** A body that is JSON itself is taken as it is written: parsing and printing it would round long numbers. */
function jsonBody(text: string, key: string, value: unknown): string {
  const root = parseTree(text);
  const node = root && findNodeAtLocation(root, [key]);
  return node === undefined || value === null ? "" : text.slice(node.offset, node.offset + node.length);
}
