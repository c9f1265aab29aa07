import { isUtf8 } from "node:buffer";
import type { IncomingMessage } from "node:http";
import type { SignInObserver } from "../../auth/authenticator.ts";
import type { Bearer } from "../../auth/bearer.ts";
import { kindOf, RefusalError } from "../../model/errors.ts";
import { type HttpExchange, type HttpFront, type RequestContext, readBody, sendJson } from "../../model/fronts.ts";
import { excerpt } from "../../model/names.ts";
import { holdsMarks, parseJson } from "../../text/json-text.ts";
import { claimOf } from "../audited-caller.ts";
import type { ArmReply, ArmServices } from "./call.ts";
import { ArmError, describeError, forbidden, noteStranger } from "./errors.ts";
import { parseSplicedTemplate } from "./resources/spliced-template.ts";
import { ArmRouter, readQuery } from "./router.ts";
import { ARM_ROUTES } from "./routes.ts";

/** Azure's limit. */
const MAX_BODY_BYTES = 4 * 1024 * 1024;
/** Room for the largest deployment. Other clients wait while a body is parsed. */
const MAX_BODY_VALUES = 250_000;

interface ArmRequest {
  readonly context: RequestContext;
  readonly method: string;
  readonly target: string;
  signIn(observer: SignInObserver | undefined): Promise<Bearer>;
  body(): Promise<unknown>;
}

/** Azure Resource Manager. It answers whatever it is given, and each long-running operation at once. */
export class ArmFront implements HttpFront {
  private readonly router = new ArmRouter(ARM_ROUTES);

  constructor(private readonly services: ArmServices) {}

  async serve({ request, response, context }: HttpExchange): Promise<boolean> {
    const { authenticator, logger, countRefusal } = this.services;
    const { authorization } = request.headers;
    response.setHeader("X-Content-Type-Options", "nosniff");
    let body: Promise<unknown> | undefined;
    try {
      const reply = await this.run({
        context,
        method: request.method ?? "",
        target: (request.url ?? "").replace(/^https?:\/\/[^/?]*/i, ""),
        signIn: (observer) => authenticator.identify(authorization, { ...context, observer }),
        body: () => {
          body ??= jsonOf(request);
          return body;
        },
      });
      const { status = 200 } = reply;
      if (reply.body !== undefined) sendJson(response, status, reply.body);
      else response.writeHead(status, status === 204 ? {} : { "Content-Length": 0 }).end();
    } catch (thrown) {
      if (response.destroyed) return true;
      const { status, error } = describeError(thrown);
      const about = { path: excerpt(context.path), remoteAddress: context.remoteAddress };
      if (!(thrown instanceof RefusalError))
        logger.error({ ...about, err: thrown }, "a Resource Manager request failed");
      else if (status !== 404) logger.info({ ...about, refusal: error.code }, "refused a Resource Manager request");
      countRefusal(kindOf(thrown));
      if (status === 401) response.setHeader("WWW-Authenticate", 'Bearer error="invalid_token"');
      if (status === 429) response.setHeader("Retry-After", "2");
      if (status === 401 && authorization === undefined) sendJson(response, 401, { error: NO_TOKEN });
      else sendJson(response, status, { error });
    }
    return true;
  }

  private async run({ context, method, target, signIn, body }: ArmRequest): Promise<ArmReply> {
    const { audit, catalog } = this.services;
    const [path = "", search = ""] = target.split(/\?(.*)/s);
    const match = this.router.match(method, path);
    const action = match instanceof ArmError ? undefined : match.route.action;
    const attempt = {
      actor: null,
      namespace: null,
      address: context.remoteAddress,
      front: "arm",
      target: null,
    } as const;
    const entry = action === undefined ? null : audit.open({ ...attempt, action });
    try {
      const bearer = await signIn(
        entry ? { proved() {}, failed: (failure) => entry.note(claimOf(failure)) } : undefined,
      );
      entry?.note({ actor: bearer.principal });
      if (!bearer.hasRole) {
        noteStranger(entry, bearer);
        throw forbidden(bearer, "a role, and its token has none that Busway knows");
      }
      if (match instanceof ArmError) throw match;
      const query = readQuery(match, new URLSearchParams(search));
      const reply = await match.route.handle({
        ...this.services,
        catalog: entry === null ? catalog : catalog.recordedBy(entry),
        context,
        bearer,
        path,
        apiVersion: query.get("api-version") ?? "",
        query,
        entry,
        parameter: (name) => match.parameters.get(name) ?? "",
        body,
        invoke: (inner, pathAndQuery, content) =>
          this.run({
            context,
            method: inner,
            target: pathAndQuery,
            signIn: async () => bearer,
            body: async () => content,
          }),
      });
      await entry?.end("done");
      return reply;
    } catch (error) {
      await entry?.fail(error);
      throw error;
    }
  }
}

const NO_TOKEN = {
  code: "AuthenticationFailed",
  message: "Authentication failed. The 'Authorization' header is missing. In development mode, use `busway token`.",
};

async function jsonOf(request: IncomingMessage): Promise<unknown> {
  const bytes = await readBody(request, MAX_BODY_BYTES);
  const text = new TextDecoder().decode(bytes);
  if (text.trim() === "") return undefined;
  if (holdsMarks(text, ",[{", MAX_BODY_VALUES)) {
    throw new RefusalError("messageTooLarge", `The request holds over ${MAX_BODY_VALUES} values. Split the template.`);
  }
  const json = isUtf8(bytes) ? (parseJson(text) ?? parseSplicedTemplate(text)) : undefined;
  if (json !== undefined) return json;
  throw new ArmError("badArgument", "InvalidRequestContent", "The request's body must be JSON in UTF-8.");
}
