import { RefusalError } from "../model/errors.ts";
import { type HttpExchange, type HttpFront, readBody, sendJson } from "../model/fronts.ts";
import { excerpt } from "../model/names.ts";
import { DURATION_MS, readOrRefuse } from "../model/readers.ts";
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
    if (request.method === "POST") {
      await this.clock.advance(await advanceIn(await readBody(request, MAX_BODY_BYTES), context.query));
    } else if (request.method !== "GET") throw new RefusalError("badArgument", "The clock takes GET and POST.");
    sendJson(response, 200, this.clock.read());
    return true;
  }
}

async function advanceIn(body: Buffer, query: URLSearchParams): Promise<number> {
  const { isJsonObject, parseJson, scalarText } = await import("../text/json-text.ts");
  const json = parseJson(new TextDecoder().decode(body));
  const { advanceMs, ...others } = isJsonObject(json) ? json : {};
  const text = scalarText(advanceMs);
  if (text === null) throw new RefusalError("badArgument", 'The body must be JSON such as {"advanceMs": 60000}.');
  const [other] = [...Object.keys(others), ...query.keys()];
  if (other === undefined) return readOrRefuse(DURATION_MS, "advanceMs", text);
  const reason =
    "It takes only advanceMs, and moves for all namespaces. One has its own at /$dev/namespaces/{name}/clock.";
  throw new RefusalError("badArgument", `The clock cannot honour '${excerpt(other)}'. ${reason}`);
}
