import { z } from "zod";
import { CONTRACTS, type Contract } from "./contracts.ts";
import { type ApiEndpoint, isForDevelopment, JSON_LINES, type Operation, ROUTES } from "./route-table.ts";
import { stopped } from "./schemas/outcomes.ts";
import { failure, steps } from "./schemas/unit.ts";

type Json = Record<string, unknown>;

const INTRODUCTION =
  "A long operation answers with one JSON object a line. It has finished only if the last line has the type `done`, " +
  "and closing the request cancels it. To stop one and learn its exact count, name it in the header " +
  "`Busway-Operation-Id` and call `stopOperation`. In development mode a request with no token acts as the root key of the " +
  "namespace that the query parameter `namespace` names.";

const NEEDS: Readonly<Record<ApiEndpoint["needs"], string>> = {
  nothing: "Needs no token.",
  Send: "Needs the right Send.",
  Listen: "Needs the right Listen.",
  Manage: "Needs the right Manage.",
  View: "Needs the right View or Manage.",
  viewSome: "Needs the right View or Manage. A role that is limited is shown only what it covers.",
  peek: "Needs the right View or Listen.",
  anyRight: "Needs any right.",
  unit: "Needs the default namespace's root key.",
};

/** Zod leaves out the default of a field that takes several spellings, though it is in the plain one. */
function keepDefault({ zodSchema, jsonSchema }: { zodSchema: z.core.$ZodTypes; jsonSchema: Json }): void {
  if (zodSchema instanceof z.ZodDefault) jsonSchema.default = zodSchema.def.defaultValue;
}

/** Turns schemas into JSON Schema, and gathers those that have a name. */
class Components {
  readonly schemas: Json = {};

  /** A request may leave out what has a default, so its schemas differ from an answer's and are named apart. */
  convert(schema: z.ZodType, io: "input" | "output"): Json {
    const suffix = io === "input" ? "Input" : "";
    const text = JSON.stringify(z.toJSONSchema(schema, { io, override: keepDefault }));
    const linked = text.replace(/"#\/\$defs\/(\w+)"/g, `"#/components/schemas/$1${suffix}"`);
    const { $schema: _, $defs = {}, ...converted } = JSON.parse(linked);
    for (const [name, definition] of Object.entries($defs)) this.schemas[name + suffix] = definition;
    return converted;
  }
}

export function describeApi(version: string): Json {
  const components = new Components();
  const paths: Record<string, Json> = {};
  for (const [name, route] of Object.entries(ROUTES)) {
    const operation = describeOperation(route, CONTRACTS[name as Operation], components);
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: { operationId: name, ...operation } };
  }
  const refused = {
    description: "Refused",
    content: content("application/json", components.convert(failure, "output")),
  };
  const token = {
    type: "apiKey",
    in: "header",
    name: "Authorization",
    description: "A shared access signature or a JWT",
  };
  return {
    openapi: "3.1.0",
    info: { title: "Busway operations API", version, description: INTRODUCTION },
    paths,
    components: { schemas: components.schemas, responses: { refused }, securitySchemes: { token } },
  };
}

function describeOperation(route: ApiEndpoint, contract: Contract, components: Components): Json {
  const { body } = contract;
  const parameters = Object.entries(contract.parameters?.shape ?? {}).map(([name, schema]) => ({
    name,
    in: route.path.includes(`{${name}}`) ? "path" : "query",
    required: !z.safeParse(schema, undefined).success,
    schema: components.convert(schema, "output"),
  }));
  const accepted =
    body === "file"
      ? content("application/octet-stream", {})
      : body && content("application/json", components.convert(body, "input"));
  return {
    summary: route.summary,
    description: NEEDS[route.needs] + (isForDevelopment(route) ? " Works only in development mode." : ""),
    security: route.needs === "nothing" ? [] : [{ token: [] }],
    parameters,
    requestBody: accepted && { required: true, content: accepted },
    responses: { ...describeAnswer(contract, components), default: { $ref: "#/components/responses/refused" } },
  };
}

function describeAnswer({ reply, events, countsSteps }: Contract, components: Components): Json {
  const lines = (...kinds: z.ZodType[]): Json =>
    content(JSON_LINES, components.convert(z.union([...kinds, stopped, failure]), "output"));
  if (events !== undefined) return { 200: { description: "One of these on each line", content: lines(events) } };
  const done = z.object({ type: z.literal("done"), ...(reply && { reply: reply === "file" ? z.string() : reply }) });
  const watched = countsSteps && lines(steps, done);
  const ifWatched = `With \`Accept: ${JSON_LINES}\`, progress comes first, a line at a time`;
  if (reply === undefined) {
    return { 204: { description: "Done" }, ...(watched && { 200: { description: ifWatched, content: watched } }) };
  }
  const schema = reply === "file" ? { type: "object" } : components.convert(reply, "output");
  const description = watched ? `Done. ${ifWatched}` : "Done";
  return { 200: { description, content: { ...content("application/json", schema), ...watched } } };
}

function content(mediaType: string, schema: Json): Json {
  return { [mediaType]: { schema } };
}
