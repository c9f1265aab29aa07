import { type HttpExchange, type HttpFront, sendJson } from "../../model/fronts.ts";
import type { LocalAuthority } from "./local-authority.ts";

/** `/$ca` gives the local authority's certificate, which is no secret. */
export class AuthorityFront implements HttpFront {
  constructor(private readonly authority: LocalAuthority | null) {}

  async serve({ request, response, context }: HttpExchange): Promise<boolean> {
    if (context.path !== "/$ca" || request.method !== "GET") return false;
    if (this.authority === null) {
      sendJson(response, 404, { error: { message: "This server has no local authority: it was given --tls-cert." } });
    } else {
      const certificate = await this.authority.certificate();
      response
        .writeHead(200, { "Content-Type": "application/x-pem-file", "Cache-Control": "no-store" })
        .end(certificate);
    }
    return true;
  }
}
