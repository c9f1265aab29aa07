import { asText, int, symbol } from "../../amqp/codec/values.ts";
import { Condition } from "../../amqp/errors.ts";
import type { Caller } from "../../auth/authenticator.ts";
import { allows, type Grant } from "../../auth/grants.ts";
import { isSignature } from "../../auth/signature.ts";
import { RefusalError } from "../../model/errors.ts";
import { KNOWN_RIGHTS } from "../../model/keys.ts";
import { type Address, parseAddress } from "../../model/paths.ts";
import type { ClientContext } from "./context.ts";
import { FRONT_LIMITS } from "./limits.ts";
import type { Reply, Request, RequestNode } from "./request-reply.ts";

export const TOKEN_NODE = "$cbs";
const PUT_TOKEN = "put-token";

/** Claims-based security. A token's kind is told from its text, since the Python SDK calls every token a JWT. */
export class TokenNode implements RequestNode {
  readonly key = TOKEN_NODE;
  readonly maxRequestBytes = FRONT_LIMITS.controlMessageBytes;

  constructor(
    private readonly client: ClientContext,
    private readonly caller: Caller,
  ) {}

  async answer({ properties, body }: Request): Promise<Reply> {
    const { front, access, log, sdk } = this.client;
    this.client.setUp.tokenShown();
    const audience = parseAddress(asText(properties.get("name")) ?? "");
    try {
      if (asText(properties.get("operation")) !== PUT_TOKEN) {
        throw new RefusalError("notImplemented", `The only operation of ${TOKEN_NODE} is ${PUT_TOKEN}.`);
      }
      const token = Buffer.isBuffer(body) ? body.toString() : asText(body);
      const grant = await front.authenticator.authenticate(token, this.caller, audience);
      access.add(grant);
      // The retired .NET SDK takes an attach that is refused as not found for a passing fault, and tries again.
      if (!isSignature(token ?? "") || sdk === "retiredDotnet") await this.requireEntity(grant, audience);
      return { properties: { "status-code": int(202), "status-description": "Accepted" }, body: null };
    } catch (error) {
      const { status, description, condition } = log.failed(PUT_TOKEN, audience.path, error);
      const failure = { "status-code": int(status), "status-description": description };
      // Every SDK knows what 401 means here. Any other status is ambiguous without its condition.
      const isPlain = condition === Condition.unauthorizedAccess;
      return { properties: isPlain ? failure : { ...failure, "error-condition": symbol(condition) }, body: null };
    }
  }

  /**
   * As on Azure, a client can hear of a missing entity here. Any other trouble is left for the attach to find, because
   * the .NET SDK does not retry a renewal that fails.
   */
  private async requireEntity(grant: Grant, audience: Address): Promise<void> {
    if (audience.path === "" || !allows(grant, audience, KNOWN_RIGHTS)) return;
    await this.client.front.entities.resolve(grant.namespace, audience).catch((error: unknown) => {
      if (error instanceof RefusalError && error.kind === "entityNotFound") throw error;
    });
  }
}
