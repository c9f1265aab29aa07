/** OAuth's client credentials grant, for development mode. */

import type { Authenticator } from "../../../auth/authenticator.ts";
import { isUnauthorized, unauthorized } from "../../../auth/grants.ts";
import { createDevelopmentToken } from "../../../auth/jwt.ts";
import { secretsEqual } from "../../../auth/signature.ts";
import { RefusalError } from "../../../model/errors.ts";
import { type HttpExchange, readBody, sendJson } from "../../../model/fronts.ts";
import { DEVELOPMENT_KEY } from "../../../model/keys.ts";

const MAX_FORM_BYTES = 64 * 1024;
const MAX_CLIENT_ID_LENGTH = 200;
const LIFETIME_SECONDS = 3600;

export function sendOauthError({ response }: HttpExchange, status: number, error: string, description: string): void {
  sendJson(response, status, { error, error_description: description });
}

export async function issueDevelopmentToken(
  exchange: HttpExchange,
  authenticator: Authenticator,
  nowMs: number,
): Promise<void> {
  try {
    const form = new URLSearchParams((await readBody(exchange.request, MAX_FORM_BYTES)).toString());
    if (form.get("grant_type") !== "client_credentials") {
      const description = "Only client_credentials is granted here. Sign in as a service principal, with a secret.";
      return sendOauthError(exchange, 400, "unsupported_grant_type", description);
    }
    const subject = admitClient(exchange, form);
    const token = await createDevelopmentToken({
      subject,
      roles: ["Manage"],
      expiresAtMs: nowMs + LIFETIME_SECONDS * 1000,
    });
    sendJson(exchange.response, 200, { token_type: "Bearer", expires_in: LIFETIME_SECONDS, access_token: token });
  } catch (error) {
    if (!(error instanceof RefusalError)) throw error;
    if (!isUnauthorized(error)) return sendOauthError(exchange, 400, "invalid_request", error.message);
    await authenticator.noteFailure(exchange.context, error);
    sendOauthError(exchange, 401, "invalid_client", error.message);
  }
}

/** Gives the client's id, which may be any, and names it in the audit trail. */
function admitClient({ request, context }: HttpExchange, form: URLSearchParams): string {
  if (context.foreignSite) {
    throw unauthorized("This sign-in does not work from another site's page, or under a host name that is not ours.");
  }
  const [id, secret] = basicCredentials(request.headers.authorization) ?? [
    form.get("client_id") ?? "",
    form.get("client_secret") ?? "",
  ];
  if (id === "" || id.length > MAX_CLIENT_ID_LENGTH) {
    throw new RefusalError("badArgument", `client_id must have 1 to ${MAX_CLIENT_ID_LENGTH} characters.`);
  }
  if (!secretsEqual(secret, DEVELOPMENT_KEY)) {
    throw unauthorized(`This server is in development mode: use the client secret ${DEVELOPMENT_KEY}.`);
  }
  return id;
}

function basicCredentials(header = ""): readonly [id: string, secret: string] | null {
  const encoded = /^Basic +(\S+)$/i.exec(header)?.[1];
  const [, id, secret = ""] = /^([^:]*):(.*)$/s.exec(Buffer.from(encoded ?? "", "base64").toString()) ?? [];
  return id === undefined ? null : [id, secret];
}
