/** What has to happen on the user's machine before a file can be read: compiling Bicep, and adding linked templates and parameters. */

import { nameKey } from "../model/definitions.ts";
import { isJsonObject } from "../text/json-text.ts";
import type { Compiled } from "./bicep/compile.ts";
import type { Warn } from "./config.ts";
import { Document } from "./config-file/document.ts";
import { textOf } from "./config-file/read.ts";
import { formatOf } from "./read.ts";

export interface TopologySource {
  readonly file: string;
  /** Each is a file, `name=value` or JSON, as `az deployment group create` takes them. A later one wins. */
  readonly parameters?: readonly string[];
  read(file: string): Promise<Buffer>;
  readonly warn: Warn;
}

const BICEP = /\.bicep(param)?$/i;
const BICEP_PARAMETERS = /\.bicepparam$/i;
const ASSIGNMENT = /^([^=\s/\\{]+)=(.*)$/s;

/** Gives what `readTopology` takes. A template with parameters becomes `{ "parameters": …, "template": … }`. */
export async function loadTopology(source: TopologySource): Promise<Buffer> {
  const { file, read } = source;
  const bytes = await withLinkedTemplates(source, await read(file));
  const given = (source.parameters ?? []).map((each) => each.replace(/^@/, ""));
  if (!BICEP.test(file) && given.length === 0) return bytes;

  const isCompiled = (each: string): boolean => BICEP_PARAMETERS.test(each) && !ASSIGNMENT.test(each);
  const [parameterFile, ...surplus] = [file, ...given].filter(isCompiled);
  if (surplus.length > 0) throw new Error("Only one .bicepparam file can be used at a time.");
  if (parameterFile !== undefined && !BICEP.test(file)) throw new Error("A .bicepparam file goes with a .bicep file.");
  const compiled = BICEP.test(file) ? await compile(file, parameterFile) : null;
  // A compiler's lines are not the user's, and a template of one line is given none.
  const template = compiled === null ? textOf(file, bytes) : JSON.stringify(JSON.parse(compiled.template));
  if (formatOf(template) !== "template") {
    throw new Error(`--parameters is for ARM templates and Bicep, and ${file} is neither.`);
  }
  const entries = compiled?.parameters ? parametersIn(file, compiled.parameters, source.warn) : [];
  for (const each of given.filter((one) => !isCompiled(one))) entries.push(...(await parametersOf(each, source)));
  const parameters = Object.fromEntries(new Map(entries.map((entry) => [nameKey(entry[0]), entry])).values());
  // The template keeps its line numbers. A comment may end its last line.
  const end = compiled === null ? "\n}" : "}";
  return Buffer.from(
    `{"parameters":${JSON.stringify(parameters)},"template":${template.replace(/^\uFEFF+/, "")}${end}`,
  );
}

async function withLinkedTemplates({ file, read, warn }: TopologySource, bytes: Buffer): Promise<Buffer> {
  // Only a first look, which also finds it in UTF-16: most files are not decoded here.
  const encodings = ["utf8", "utf16le"] as const;
  if (BICEP.test(file) || !encodings.some((encoding) => bytes.includes("relativePath", 0, encoding))) return bytes;
  const { LinkedTemplates } = await import("./linked-templates.ts");
  return Buffer.from(await new LinkedTemplates(read, warn).embedIn(file, textOf(file, bytes)));
}

async function compile(file: string, parameterFile: string | undefined): Promise<Compiled> {
  const { compileBicep, compileBicepParameters } = await import("./bicep/compile.ts");
  if (parameterFile === undefined) return compileBicep(file);
  return compileBicepParameters(parameterFile, parameterFile === file ? null : file);
}

type Entry = readonly [name: string, given: unknown];

async function parametersOf(given: string, { read, warn }: TopologySource): Promise<Entry[]> {
  const [, name, value] = ASSIGNMENT.exec(given) ?? [];
  if (name !== undefined) return [[name, { value }]];
  if (given.trimStart().startsWith("{")) return parametersIn("--parameters", given, warn);
  return parametersIn(given, textOf(given, await read(given)), warn);
}

/** Of a whole parameter file, or of only what one has under "parameters". */
function parametersIn(file: string, text: string, warn: Warn): Entry[] {
  if (text.trim() === "") throw new Error(`${file} is empty. It needs "parameters".`);
  const root = new Document(file, text, warn).parse({ textSpansLines: true });
  const list = root.members().find(({ label }) => label.toLowerCase() === "parameters") ?? root;
  return list.members().map((member) => {
    const entry = member.toJson(() => {});
    const isWhole = isJsonObject(entry) && Object.keys(entry).some((key) => /^(value|reference)$/i.test(key));
    return isWhole ? [member.label, entry] : member.fail(`${member.label} must be given as { "value": … }.`);
  });
}
