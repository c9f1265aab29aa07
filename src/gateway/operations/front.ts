import { isUtf8 } from "node:buffer";
import { once } from "node:events";
import type { IncomingMessage, ServerResponse } from "node:http";
import { TrieRouter } from "hono/router/trie-router";
import { z } from "zod";
import { CONTRACTS, type Contract } from "../../api/contracts.ts";
import { describeApi } from "../../api/openapi.ts";
import {
  type ApiEndpoint,
  isForDevelopment,
  JSON_LINES,
  OPERATION_ID,
  type Operation,
  PATH_PARAMETER,
  ROUTES,
} from "../../api/route-table.ts";
import type { ReplyOf, Steps } from "../../api/types.ts";
import { validate } from "../../api/validation.ts";
import { unauthorized } from "../../auth/grants.ts";
import { kindOf, RefusalError } from "../../model/errors.ts";
import { type HttpExchange, type HttpFront, readBody, sendJson } from "../../model/fronts.ts";
import { excerpt } from "../../model/names.ts";
import { percentDecode } from "../../model/paths.ts";
import { checkWrittenPath } from "../../model/written-paths.ts";
import { isJsonObject, parseJson, parseJsonTree } from "../../text/json-text.ts";
import { authorize, claimedNamespace, isOpenTo } from "./access.ts";
import { HANDLERS } from "./handlers/index.ts";
import { explainFailure } from "./refusals.ts";
import { RequestAudit } from "./request-audit.ts";
import type { Call, Services } from "./services.ts";
import { requireFaults } from "./test-controls.ts";

const MIB = 1024 * 1024;
const MAX_JSON_BYTES = 4 * MIB;
/** Room for the largest message in base64. */
const MAX_UPLOAD_BYTES = 140 * MIB;
const UPLOADS: ReadonlySet<Operation> = new Set([
  "send",
  "resubmitEdited",
  "importMessages",
  "importConfig",
  "checkConfig",
]);

const NO_PARAMETERS = z.strictObject({});
const NEVER = new AbortController().signal;

/** Carries the last line of an operation that was asked to stop. */
class Stop {
  constructor(readonly progress: object) {}
}

type Pair = readonly [name: string, value: string];

/** The JSON API under `/$api`, and development mode's under `/$dev`. It answers whatever it is given. */
export class OperationsFront implements HttpFront {
  private readonly router = new TrieRouter<Operation>();
  private readonly underWay = new Set<AbortController>();
  private description: object | undefined;

  constructor(private readonly services: Services) {
    for (const [name, { method, path }] of Object.entries(ROUTES)) {
      this.router.add(method, path.replace(PATH_PARAMETER, ":$1"), name as Operation);
    }
  }

  async serve(exchange: HttpExchange): Promise<boolean> {
    const { response, context } = exchange;
    const cancellation = new AbortController();
    this.underWay.add(cancellation);
    response.once("close", () => cancellation.abort());
    response.setHeader("X-Content-Type-Options", "nosniff").setHeader("Cache-Control", "no-store");
    response.setHeader("Content-Security-Policy", "sandbox");
    const audit = new RequestAudit(this.services);
    try {
      await this.answer(exchange, cancellation.signal, audit);
    } catch (error) {
      const hasLeft = response.destroyed && !(error instanceof RefusalError);
      await (error instanceof Stop || hasLeft ? audit.stop() : audit.fail(cancellation.signal.reason ?? error));
      if (response.destroyed) return true;
      if (error instanceof Stop) {
        writeLine(response, { ...error.progress, type: "stopped" });
        response.end();
        return true;
      }
      const [status, failure] = explainFailure(this.services.logger, context, cancellation.signal.reason ?? error);
      this.services.countRefusal(kindOf(cancellation.signal.reason ?? error));
      if (response.headersSent) response.end(`${JSON.stringify(failure)}\n`);
      else sendJson(response, status, failure);
    } finally {
      this.underWay.delete(cancellation);
    }
    return true;
  }

  async close(): Promise<void> {
    const stopping = new RefusalError("serverBusy", "The server is stopping.");
    for (const cancellation of this.underWay) cancellation.abort(stopping);
  }

  private async answer(exchange: HttpExchange, signal: AbortSignal, audit: RequestAudit): Promise<void> {
    const services = this.services;
    const { request, response, context } = exchange;
    const { name, pairs } = this.match(exchange);
    const given = Object.fromEntries(pairs);
    if (name === "getServer") return sendJson(response, 200, this.describeServer(exchange));
    if (name === "getOpenApi") {
      this.description ??= describeApi(services.version);
      return sendJson(response, 200, this.description);
    }
    const route: ApiEndpoint = ROUTES[name];
    const contract: Contract = CONTRACTS[name];
    const path = contract.parameters?.shape.path === undefined ? undefined : given.path;
    const grant = await authorize(
      services,
      audit.open(exchange, name, given),
      route.needs as Exclude<ApiEndpoint["needs"], "nothing">,
      path,
    );
    if (isForDevelopment(route)) requireFaults(services);
    refuseConflicts([...pairs, ...context.query]);
    const parameters = validate(contract.parameters ?? NO_PARAMETERS, given, "the URL");
    if (path !== undefined) checkWrittenPath(path);
    const isWatched = contract.countsSteps && request.headers.accept?.includes(JSON_LINES);
    const canStop = contract.events !== undefined || (isWatched && !contract.cannotStop);
    const id = request.headers[OPERATION_ID];
    const stop = canStop && typeof id === "string" ? services.running.add(grant, id, signal) : NEVER;
    const body = await bodyOf(request, contract, UPLOADS.has(name) ? MAX_UPLOAD_BYTES : MAX_JSON_BYTES);
    const report = (steps: Steps): void => {
      if (stop.aborted) throw new Stop(steps);
      if (isWatched) writeLine(response, { type: "progress", ...steps });
    };
    const call = await audit.begin(name, { services, context, grant, parameters, body, signal, stop, report } as Call);
    const result = (HANDLERS[name] as (call: Call) => unknown)(call);
    if (contract.events !== undefined)
      return stream(exchange, call, audit.follow(result as AsyncGenerator<{ type: string }>));
    const reply = await result;
    await audit.succeed(name, reply);
    if (isWatched) {
      writeLine(response, { type: "done", reply });
      response.end();
    } else if (contract.reply === undefined) response.writeHead(204).end();
    else if (contract.reply !== "file") sendJson(response, 200, reply);
    else
      response.writeHead(200, { "Content-Type": "application/json", "Content-Disposition": "attachment" }).end(reply);
  }

  /** Routes are matched before decoding, because an entity's path is one segment with its slashes escaped. */
  private match({ request, context }: HttpExchange): { name: Operation; pairs: Pair[] } {
    const [path = ""] = (request.url ?? "").replace(/^\/%24/, "/$").split("?", 1);
    const [[match]] = this.router.match(request.method ?? "", path);
    if (match === undefined) {
      const route = `${request.method} ${excerpt(context.path)}`;
      throw new RefusalError("entityNotFound", `There is no route ${route}. They are listed at /$api/openapi.json.`);
    }
    const inPath = Object.entries(match[1]).map(([name, value]): Pair => [name, percentDecode(String(value))]);
    const inQuery = [...context.query].filter(([name, value]) => name !== "namespace" && !isBlankNumber(name, value));
    return { name: match[0], pairs: [...inQuery, ...inPath] };
  }

  private describeServer(exchange: HttpExchange): ReplyOf<"getServer"> {
    const { version, runtime, signIn } = this.services;
    const nowMs = runtime.namespaceClocks.nowMs(claimedNamespace(this.services, exchange));
    return { version, open: isOpenTo(this.services, exchange), signIn, nowMs };
  }
}

/** A form or a template leaves `?skip=` where there is nothing to say. */
function isBlankNumber(name: string, value: string): boolean {
  return value === "" && (name === "skip" || name === "maxBodyBytes");
}

function refuseConflicts(pairs: readonly Pair[]): void {
  const last = new Map(pairs);
  const [name] = pairs.find(([each, value]) => last.get(each) !== value) ?? [];
  if (name !== undefined) throw new RefusalError("badArgument", `The URL gives '${excerpt(name)}' twice. Keep one.`);
}

async function bodyOf(request: IncomingMessage, { body }: Contract, maxBytes: number): Promise<unknown> {
  const bytes = await readBody(request, maxBytes);
  if (body === "file") return bytes;
  const text = new TextDecoder().decode(bytes);
  const json = isUtf8(bytes) ? parseJson(text) : undefined;
  if (body === undefined) {
    const [field] = isJsonObject(json) ? Object.keys(json) : [];
    const isEmpty = isJsonObject(json) ? field === undefined : json === null || text.trim() === "";
    if (isEmpty) return undefined;
    const what = field === undefined ? "the one that was sent" : `'${excerpt(field)}'`;
    throw new RefusalError("badArgument", `This route takes no body, so it cannot honour ${what}.`);
  }
  if (json !== undefined) return validate(body, json, "the request's body");
  // Only the place is given, since the text there may be a key.
  const fault = isUtf8(bytes) ? parseJsonTree(text).fault : null;
  const advice = fault === null ? "For an empty one, send {}." : `It goes wrong at character ${fault.offset + 1}.`;
  throw new RefusalError("badArgument", `The request's body must be JSON in UTF-8. ${advice}`);
}

/** The status waits for the first event, so that what is refused at the start is an ordinary refusal. */
async function stream({ response }: HttpExchange, call: Call, events: AsyncGenerator<{ type: string }>): Promise<void> {
  const { grant, signal, stop } = call;
  for await (const event of events) {
    signal.throwIfAborted();
    if (grant.isRevoked()) throw unauthorized("The key was revoked while the operation ran.");
    // Nothing is under way while an event is handed over, so its count is exact.
    if (stop.aborted && event.type === "progress") throw new Stop(event);
    if (!writeLine(response, event)) await once(response, "drain", { signal });
  }
  response.end();
}

/** False if the client is behind. */
function writeLine(response: ServerResponse, event: object): boolean {
  if (!response.headersSent) response.writeHead(200, { "Content-Type": `${JSON_LINES}; charset=utf-8` });
  return response.write(`${JSON.stringify(event)}\n`);
}
