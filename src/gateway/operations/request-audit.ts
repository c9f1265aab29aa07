import { isAudited, SHOW_SECRETS } from "../../api/audited-routes.ts";
import { type Operation, ROUTES } from "../../api/route-table.ts";
import type { AuditEntry } from "../../audit/entry.ts";
import type { HttpExchange } from "../../model/fronts.ts";
import { observedBy } from "../audited-caller.ts";
import { parameterDetails, valueDetails } from "./audit-details.ts";
import type { Call, Services } from "./services.ts";

/** Their changes are stored with their records, so nothing need be written first. */
const CHANGE_ONE_DEFINITION = /^(create|update|delete|put|rotate)(Throwaway)?(Namespace|Entity|Rule|Key)$/;

/** Follows one request to the operations API, for the audit trail. For a route that is not audited it does nothing. */
export class RequestAudit {
  private entry: AuditEntry | null = null;
  private hasProgressed = false;

  constructor(private readonly services: Services) {}

  /** Gives the exchange to authorize with. */
  open(exchange: HttpExchange, action: Operation, given: Readonly<Record<string, string>>): HttpExchange {
    if (!isAudited(action)) return exchange;
    this.entry = this.services.audit.open({
      actor: null,
      namespace: null,
      address: exchange.context.remoteAddress,
      front: "api",
      action,
      target: given.path ?? null,
      details: given.name === undefined ? {} : { name: given.name },
      isRepeatable: SHOW_SECRETS.has(action),
      ...(!CHANGE_ONE_DEFINITION.test(action) && { recordsSuccess: "always" }),
    });
    return observedBy(this.entry, exchange);
  }

  /** Gives the call to make, whose catalog records what it changes. */
  async begin(name: Operation, call: Call): Promise<Call> {
    const { entry, services } = this;
    if (entry === null) return call;
    const parameters = call.parameters as { readonly name?: string };
    entry.note({ details: { ...parameterDetails(parameters), ...valueDetails(call.body) } });
    if (ROUTES[name].needs === "unit") {
      // The root key's own namespace has no part in it.
      const named = parameters.name;
      entry.note({
        namespace: named === undefined ? null : (services.catalog.findNamespace(named) ?? { name: named, id: "" }),
      });
    }
    if (ROUTES[name].method !== "GET" && !CHANGE_ONE_DEFINITION.test(name)) await entry.begin();
    return { ...call, services: { ...services, catalog: services.catalog.recordedBy(entry) } };
  }

  /** Keeps the latest counts, and has the record stored before the client hears that all is done. */
  follow<Event extends { readonly type: string }>(events: AsyncGenerator<Event>): AsyncGenerator<Event> {
    return this.entry === null ? events : this.counting(this.entry, events);
  }

  /** A reply that shows secrets or a file is not looked into. */
  async succeed(name: Operation, reply?: unknown): Promise<void> {
    await this.entry?.end(
      "done",
      ROUTES[name].method === "GET" || CHANGE_ONE_DEFINITION.test(name) ? {} : valueDetails(reply),
    );
  }

  /** The client asked for it to stop, or left. */
  async stop(): Promise<void> {
    await this.entry?.end("stopped");
  }

  async fail(error: unknown): Promise<void> {
    await this.entry?.fail(error, this.hasProgressed);
  }

  private async *counting<Event extends { readonly type: string }>(
    entry: AuditEntry,
    events: AsyncGenerator<Event>,
  ): AsyncGenerator<Event> {
    for await (const event of events) {
      this.hasProgressed = true;
      if (event.type === "progress") entry.note({ details: valueDetails(event) });
      if (event.type === "done") await entry.end("done", valueDetails(event));
      yield event;
    }
    await entry.end("done");
  }
}
