import { RefusalError } from "../model/errors.ts";
import { type HttpExchange, type HttpFront, readBody, sendJson } from "../model/fronts.ts";
import type { DevelopmentClock } from "./development-clock.ts";

const MAX_BODY_BYTES = 1024;

/** `/$dev/clock`. It asks for no token, since in development mode everyone has the key. */
export class ClockFront implements HttpFront {
  constructor(
    private readonly clock: DevelopmentClock,
    private readonly isDevelopment: boolean,
  ) {}

  async serve({ request, response, context }: HttpExchange): Promise<boolean> {
    if (context.path !== "/$dev/clock") return false;
    if (!this.isDevelopment) throw new RefusalError("notAllowed", "The clock can be used only in development mode.");
    if (context.foreignSite) {
      throw new RefusalError(
        "notAllowed",
        "The clock cannot be used from another site, or under an unknown host name.",
      );
    }
    if (request.method === "POST") await this.clock.advance(advanceIn(await readBody(request, MAX_BODY_BYTES)));
    else if (request.method !== "GET") throw new RefusalError("badArgument", "The clock takes GET and POST.");
    sendJson(response, 200, this.clock.read());
    return true;
  }
}

function advanceIn(body: Buffer): number {
  try {
    const { advanceMs } = JSON.parse(body.toString());
    if (typeof advanceMs === "number") return advanceMs;
  } catch {
    // What is wanted says more than where the JSON went wrong.
  }
  throw new RefusalError("badArgument", 'The body must be JSON such as {"advanceMs": 60000}.');
}
