import { excerpt } from "../../model/names.ts";
import { percentDecode } from "../../model/paths.ts";
import { GUID } from "../../model/readers.ts";
import type { ArmRoute } from "./call.ts";
import { ArmError } from "./errors.ts";
import { API_VERSION } from "./request-shape.ts";

export interface Match {
  readonly route: ArmRoute;
  readonly parameters: ReadonlyMap<string, string>;
}

function segmentsOf(path: string): string[] {
  return path.split("/").filter((segment) => segment !== "");
}

export class ArmRouter {
  private readonly patterns: ReadonlyArray<readonly [ArmRoute, string[]]>;

  constructor(routes: readonly ArmRoute[]) {
    this.patterns = routes.map((route) => [route, segmentsOf(route.path)]);
  }

  /** The path is split before it is decoded, because a name may hold an escaped slash. */
  match(method: string, path: string): Match | ArmError {
    const segments = segmentsOf(path).map(percentDecode);
    const fitting = this.patterns.filter(
      ([, parts]) =>
        parts.length === segments.length &&
        parts.every((part, index) => part.startsWith("{") || part.toLowerCase() === segments[index]?.toLowerCase()),
    );
    const [route, parts = []] = fitting.find(([each]) => each.method === method) ?? [];
    if (route !== undefined) {
      const named = parts.map((part, index) => [part.slice(1, -1), segments[index] ?? ""] as const);
      return { route, parameters: new Map(named.filter((_, index) => parts[index]?.startsWith("{"))) };
    }
    if (fitting.length > 0) {
      const allowed = [...new Set(fitting.map(([each]) => each.method))].join(", ");
      return new ArmError("notAllowed", "MethodNotAllowed", `This resource takes ${allowed}, not ${method}.`, 405);
    }
    // Not a 404, which a tool would take for a resource that is gone, or that it may create.
    return new ArmError("badArgument", "InvalidResourceType", `Busway has no resources like '${excerpt(path)}'.`);
  }
}

/** Checks the parts of the URL that all routes share, and gives the query by name in lower case. */
export function readQuery({ route, parameters }: Match, written: URLSearchParams): ReadonlyMap<string, string> {
  const query = new Map<string, string>();
  for (const [writtenName, value] of written) {
    const name = writtenName.toLowerCase();
    const refuse = (fault: string): never => {
      throw new ArmError("badArgument", "InvalidQueryParameter", `The query parameter '${excerpt(name)}' ${fault}.`);
    };
    if (name !== "api-version" && !route.query?.includes(name)) refuse("is not supported here");
    if ((query.get(name) ?? value) !== value) refuse("is given twice, with different values");
    query.set(name, value);
  }
  const version = query.get("api-version");
  if (version === undefined) {
    throw new ArmError("badArgument", "MissingApiVersionParameter", "The query parameter api-version is required.");
  }
  if (!API_VERSION.test(version)) {
    const message = `The api-version '${excerpt(version)}' is not a date, such as 2024-01-01.`;
    throw new ArmError("badArgument", "InvalidApiVersionParameter", message);
  }
  const subscription = parameters.get("subscription");
  if (subscription !== undefined && GUID.read(subscription) !== subscription.toLowerCase()) {
    const message = `The subscription '${excerpt(subscription)}' is not a GUID. Any will do.`;
    throw new ArmError("badArgument", "InvalidSubscriptionId", message);
  }
  return query;
}
