import { type HttpExchange, type HttpFront, sendJson } from "../model/fronts.ts";

/** The bodies are those of Microsoft's emulator, which tools compare as text. */
const HEALTHY = { status: "healthy", message: "Service is healthy." };
const UNHEALTHY = { status: "unhealthy", message: "Service not available. Please try after some time." };

/** `/health` says whether to send clients here; `/$live`, only that the process need not be restarted. */
export class HealthFront implements HttpFront {
  constructor(private readonly isReady: () => boolean) {}

  async serve({ request, response, context }: HttpExchange): Promise<boolean> {
    if (request.method !== "GET" && request.method !== "HEAD") return false;
    if (context.path === "/$live") {
      sendJson(response, 200, { status: "alive" });
      return true;
    }
    // With an api-version it is an administration client asking for an entity of this name.
    if (context.path !== "/health" || context.query.has("api-version")) return false;
    if (this.isReady()) sendJson(response, 200, HEALTHY);
    else sendJson(response, 503, UNHEALTHY);
    return true;
  }
}
