import { isJsonObject, parseJson, withTextOnOneLine } from "../../../text/json-text.ts";

const SPLICE = ", template:";
const TEXT_OR_SPLICE = /"[^"\\]*(?:\\.[^"\\]*)*"?|, template:/gs;

/**
 * `az` sends a deployment as `{"properties": {…, template:FILE}}`: a name without quotes, and then the file as it was saved.
 * Undefined if the body is not of that form.
 */
export function parseSplicedTemplate(body: string): unknown {
  if (!body.endsWith("}}")) return undefined;
  for (const { 0: found, index } of body.matchAll(TEXT_OR_SPLICE)) {
    if (found !== SPLICE) continue;
    const rest = parseJson(`${body.slice(0, index)}}}`);
    const template = parseJson(withTextOnOneLine(body.slice(index + SPLICE.length, -2).replace(/\r\n?/g, "\n")));
    if (!isJsonObject(rest) || !isJsonObject(rest.properties) || template === undefined) break;
    return { ...rest, properties: { ...rest.properties, template } };
  }
  return undefined;
}
