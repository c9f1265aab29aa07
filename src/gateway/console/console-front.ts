import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import type { HttpExchange, HttpFront } from "../../model/fronts.ts";
import type { IssuerEndpoints } from "../issuer-endpoints.ts";

const FILES: ReadonlyMap<string, { readonly name: string; readonly type: string }> = new Map([
  ["/", { name: "index.html", type: "text/html; charset=utf-8" }],
  ["/$console/main.js", { name: "main.js", type: "text/javascript; charset=utf-8" }],
  ["/$console/oidc.js", { name: "oidc.js", type: "text/javascript; charset=utf-8" }],
  ["/$console/main.css", { name: "main.css", type: "text/css; charset=utf-8" }],
  ["/$console/icon.svg", { name: "icon.svg", type: "image/svg+xml" }],
]);

/** Nothing from elsewhere, nothing inline, and no way to turn text into markup. */
const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "img-src 'self'",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join("; ");

/** The web console's files. They hold no data, so they need no token: all that it shows comes from `/$api`. */
export class ConsoleFront implements HttpFront {
  /** Null unless people sign in through an issuer. */
  constructor(private readonly issuerOrigins: IssuerEndpoints | null) {}

  async serve({ request, response, context }: HttpExchange): Promise<boolean> {
    const file = FILES.get(context.path);
    const isRead = request.method === "GET" || request.method === "HEAD";
    if (file === undefined || !isRead || context.query.has("api-version")) return false;

    const bytes = await readFile(createRequire(import.meta.url).resolve(`#console/${file.name}`));
    const origins = (context.path === "/" && (await this.issuerOrigins?.origins())) || [];
    const policy = `${POLICY}; connect-src ${["'self'", ...origins].join(" ")}`;
    const tag = `"${createHash("sha256").update(bytes).update(policy).digest("base64url")}"`;
    response
      .setHeader("ETag", tag)
      .setHeader("Cache-Control", "no-cache")
      .setHeader("Content-Security-Policy", policy)
      .setHeader("Referrer-Policy", "no-referrer")
      .setHeader("X-Content-Type-Options", "nosniff");
    if (request.headers["if-none-match"] === tag) response.writeHead(304).end();
    else response.writeHead(200, { "Content-Type": file.type, "Content-Length": bytes.length }).end(bytes);
    return true;
  }
}
