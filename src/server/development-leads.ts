import type { NamespaceClocks } from "../base/namespace-clocks.ts";
import { namespaceNotFound } from "../catalog/context.ts";
import type { Catalog } from "../catalog/index.ts";
import type { Peers } from "../cluster/peers/peers.ts";
import { kindOf, RefusalError } from "../model/errors.ts";
import { callLeader, checkAdvance } from "./development-clock.ts";

interface Lead {
  readonly namespace: string;
  /** A namespace that is made again under an old name starts with no lead. */
  readonly id: string;
  readonly leadMs: number;
}

type Advance = Omit<Lead, "leadMs"> & { readonly byMs: number };

/** Moves single namespaces ahead of a unit's message clock. A lead lasts while its namespace and any node do. */
export class DevelopmentLeads {
  /** Of the namespaces that have a lead, by name. */
  private readonly ids = new Map<string, string>();

  constructor(
    private readonly clocks: NamespaceClocks,
    private readonly peers: Peers,
    private readonly catalog: Catalog,
    private readonly overdueWorkDone: (namespace: string) => Promise<void>,
  ) {
    peers.handle("leads.read", () => this.all());
    peers.handle("leads.raise", (lead) => this.follow(lead as Lead));
    peers.handle("leads.advance", (advance) => this.add(advance as Advance));
    catalog.onChange(({ kind }) => kind === "keys" && this.forgetDeleted());
  }

  /** Resolves when every node has done what fell due. */
  async advance(nameOrAlias: string, byMs: number): Promise<void> {
    const found = this.catalog.findNamespace(nameOrAlias);
    if (found === null) throw namespaceNotFound(nameOrAlias);
    checkAdvance(this.clocks.leadOf(found.name), byMs);
    const advance: Advance = { namespace: found.name, id: found.id, byMs };
    await callLeader(this.peers, "leads.advance", advance).catch((error: unknown) => {
      if (kindOf(error) !== "notImplemented") throw error;
      const reason = "A namespace's own clock is something that version 1 cannot run, and a node still runs it.";
      throw new RefusalError("serverBusy", `${reason} Try again when every node has been upgraded.`);
    });
  }

  /** For a node that has just joined. */
  async catchUp(): Promise<void> {
    await Promise.allSettled(
      this.peers.nodes().map(async ({ id }) => {
        for (const lead of (await this.peers.call(id, "leads.read", null)) as Lead[]) this.raise(lead);
      }),
    );
  }

  private all(): Lead[] {
    return [...this.ids].map(([namespace, id]) => ({ namespace, id, leadMs: this.clocks.leadOf(namespace) }));
  }

  private async add({ namespace, id, byMs }: Advance): Promise<void> {
    const tellAll = (leadMs: number): Promise<unknown> =>
      Promise.all(this.peers.nodes().map((node) => this.peers.call(node.id, "leads.raise", { namespace, id, leadMs })));
    // This moves nothing, and fails before any clock has moved if a node is silent or of version 1.
    await tellAll(0);
    const leadMs = this.clocks.leadOf(namespace) + byMs;
    this.raise({ namespace, id, leadMs });
    await tellAll(leadMs);
  }

  private async follow(lead: Lead): Promise<null> {
    this.raise(lead);
    if (lead.leadMs > 0) await this.overdueWorkDone(lead.namespace);
    return null;
  }

  private raise({ namespace, id, leadMs }: Lead): void {
    if (this.ids.get(namespace) !== id) this.clocks.forget(namespace);
    this.ids.set(namespace, id);
    this.clocks.raiseLead(namespace, leadMs);
  }

  private forgetDeleted(): void {
    for (const [namespace, id] of this.ids) {
      if (this.catalog.findNamespace(namespace)?.id === id) continue;
      this.ids.delete(namespace);
      this.clocks.forget(namespace);
    }
  }
}
