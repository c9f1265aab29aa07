/** A typed client of the operations API. It needs only `fetch`, so the console and the command line share it. */

import { NO_REDIRECTS } from "../base/no-redirects.ts";
import { JSON_LINES, OPERATION_ID, type Operation, PATH_PARAMETER, ROUTES } from "./route-table.ts";
import { Stopper } from "./stopping.ts";
import type {
  BodyOf,
  CountedOperation,
  EventOf,
  Failure,
  LongOperation,
  ParametersOf,
  ReplyOf,
  ShortOperation,
  Steps,
  Stopped,
} from "./types.ts";

export interface ClientOptions {
  /** Such as `http://localhost:5672`. */
  readonly baseUrl: string;
  /** The Authorization header, asked for at each request. Development mode needs none. */
  readonly token?: () => string | Promise<string>;
  /** Called when the token is refused. If `token` then gives another, the request is made once more. */
  readonly renewToken?: () => Promise<void>;
  /** Chooses the namespace when there is no token to say which. */
  readonly namespace?: string;
}

/** The server refused a request, or a long operation failed after it had begun. */
export class ApiError extends Error {
  override readonly name = "ApiError";
  readonly code: string;
  readonly status: number;
  readonly setting: Failure["error"]["setting"];

  constructor(status: number, { code, message, setting }: Failure["error"]) {
    super(message);
    this.code = code;
    this.status = status;
    this.setting = setting;
  }
}

type Arguments<Name extends Operation> =
  BodyOf<Name> extends undefined
    ? [parameters: ParametersOf<Name>, body?: undefined, signal?: AbortSignal]
    : [parameters: ParametersOf<Name>, body: BodyOf<Name>, signal?: AbortSignal];

type Request = readonly [parameters: object, body?: unknown, signal?: AbortSignal];

export type StoppableEventOf<Name extends LongOperation> =
  EventOf<Name> | Stopped<Extract<EventOf<Name>, { type: "progress" }>>;

export class OperationsClient {
  constructor(private readonly options: ClientOptions) {}

  async call<Name extends ShortOperation>(name: Name, ...request: Arguments<Name>): Promise<ReplyOf<Name>> {
    const response = await this.request(name, request, "application/json");
    const text = await response.text();
    if (response.status === 204) return undefined as ReplyOf<Name>;
    return response.headers.has("Content-Disposition") ? (text as ReplyOf<Name>) : JSON.parse(text);
  }

  /** Does what `call` does, and tells of the progress meanwhile. If the signal stops it, the error says how far it came. */
  async watch<Name extends CountedOperation>(
    onProgress: (steps: Steps) => void,
    name: Name,
    ...request: Arguments<Name>
  ): Promise<ReplyOf<Name>> {
    type Event = ({ type: "progress" | "stopped" } & Steps) | { type: "done"; reply: ReplyOf<Name> };
    let reply: ReplyOf<Name> | undefined;
    for await (const event of this.eventsUntil<Event>(name, request)) {
      if (event.type === "done") reply = event.reply;
      else if (event.type === "progress") onProgress(event);
      else {
        const message = `Stopped after ${event.finished} of about ${event.total} entities. What was done stays done.`;
        throw new ApiError(200, { code: "stopped", message });
      }
    }
    return reply as ReplyOf<Name>;
  }

  /** The last event is `done`, or else this throws. Leaving the loop, or the signal, cancels the operation. */
  async *stream<Name extends LongOperation>(name: Name, ...request: Arguments<Name>): AsyncGenerator<EventOf<Name>> {
    yield* eventsOf<EventOf<Name>>(await this.request(name, request, JSON_LINES));
  }

  /** The same, but the signal asks the operation to stop. It then ends with `stopped`, which has the true count. */
  stoppable<Name extends LongOperation>(
    name: Name,
    ...request: Arguments<Name>
  ): AsyncGenerator<StoppableEventOf<Name>> {
    return this.eventsUntil(name, request);
  }

  private async *eventsUntil<Event>(name: Operation, [parameters, body, signal]: Request): AsyncGenerator<Event> {
    const { path } = parameters as { readonly path?: string };
    const stopper =
      signal && new Stopper(signal, (id, timeout) => this.call("stopOperation", { id, path }, undefined, timeout));
    try {
      yield* eventsOf<Event>(await this.request(name, [parameters, body, stopper?.cut], JSON_LINES, stopper?.id));
    } finally {
      stopper?.end();
    }
  }

  private async request(
    name: Operation,
    [parameters, body, signal]: Request,
    accept: string,
    operationId?: string,
  ): Promise<Response> {
    const { baseUrl, token, renewToken, namespace } = this.options;
    const isFile = body instanceof Uint8Array;
    const sendWith = (authorization: string | undefined): Promise<Response> =>
      fetch(baseUrl + targetOf(name, { ...parameters, namespace }), {
        method: ROUTES[name].method,
        headers: {
          Accept: accept,
          ...(operationId && { [OPERATION_ID]: operationId }),
          ...(authorization !== undefined && { Authorization: authorization }),
          ...(body !== undefined && { "Content-Type": isFile ? "application/octet-stream" : "application/json" }),
        },
        body: isFile ? (body as Uint8Array<ArrayBuffer>) : JSON.stringify(body),
        ...NO_REDIRECTS,
        signal,
      });
    const first = await token?.();
    const response = await sendWith(first);
    if (response.ok) return response;
    const refusal = await refusalOf(response);
    if (refusal.code !== "unauthorized" || renewToken === undefined) throw refusal;
    await renewToken();
    const renewed = await token?.();
    if (renewed === first) throw refusal;
    const again = await sendWith(renewed);
    if (again.ok) return again;
    throw await refusalOf(again);
  }
}

/** The path and query of a request. */
export function targetOf(name: Operation, parameters: object): string {
  const unused = new Map(Object.entries(parameters).filter(([, value]) => value !== undefined));
  const path = ROUTES[name].path.replace(PATH_PARAMETER, (_, parameter: string) => {
    const value = String(unused.get(parameter) ?? "");
    // A URL drops such a segment, and with it the one before: deleting a rule would delete its subscription.
    if (/^\.{0,2}$/.test(value)) throw new ApiError(400, { code: "badArgument", message: `'${value}' is not a name.` });
    unused.delete(parameter);
    return encodeURIComponent(value);
  });
  return unused.size === 0 ? path : `${path}?${new URLSearchParams([...unused])}`;
}

async function refusalOf(response: Response): Promise<ApiError> {
  const body = (await response.json().catch(() => null)) as { error?: Partial<Failure["error"]> } | null;
  return new ApiError(response.status, {
    setting: body?.error?.setting,
    code: body?.error?.code ?? "internal",
    message: body?.error?.message ?? `The answer was HTTP ${response.status}, and not from Busway's operations API.`,
  });
}

async function* eventsOf<Event>(response: Response): AsyncGenerator<Event> {
  for await (const line of linesOf(response)) {
    const event: Failure | { type: string } = JSON.parse(line);
    if ("error" in event) throw new ApiError(response.status, event.error);
    yield event as Event;
    if (event.type === "done" || event.type === "stopped") return;
  }
  throw new ApiError(response.status, { code: "timeout", message: "The answer ended before the operation did." });
}

async function* linesOf(response: Response): AsyncGenerator<string> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  if (reader === undefined) return;
  try {
    let unfinished = "";
    for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
      const lines = chunk.value.split("\n");
      lines[0] = unfinished + lines[0];
      unfinished = lines.pop() ?? "";
      yield* lines;
    }
  } finally {
    await reader.cancel().catch(() => {});
  }
}
