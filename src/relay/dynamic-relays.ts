import type { Catalog } from "../catalog/index.ts";
import { type Attempt, ownAttempt } from "../model/audit.ts";
import { nameKey, type RelayDefinition } from "../model/definitions.ts";
import { RefusalError } from "../model/errors.ts";
import type { ListenerDirectory } from "./directory.ts";
import { endpointNotFound, RelayError } from "./failures.ts";

const RESERVED_NAMES: ReadonlySet<string> = new Set(["health", "metrics"]);
const PAGE_SIZE = 1_000;

/** Relays that listening makes, and that go with their last listener. */
export class DynamicRelays {
  /** The ids of those that had no listener at the last sweep. */
  private deserted = new Set<string>();

  constructor(
    private readonly catalog: Catalog,
    private readonly directory: ListenerDirectory,
    private readonly mayCreate: boolean,
  ) {}

  /** For a listener that has proved its right to the name. */
  async findOrCreate(
    namespace: string,
    name: string,
    listener: Pick<Attempt, "actor" | "address">,
  ): Promise<RelayDefinition> {
    const known = await this.find(namespace, name);
    if (known) return known;
    if (!this.mayCreate) throw endpointNotFound(name);
    if (RESERVED_NAMES.has(nameKey(name))) throw pathTaken(name);
    const attempt = { ...this.attemptAt("createEntity", namespace, name), ...listener, front: "relay" } as const;
    try {
      return await this.catalog.audited(attempt, ({ entities }) =>
        entities.create(namespace, "relay", name, { dynamic: true }, { alone: true }),
      );
    } catch (error) {
      if (!(error instanceof RefusalError) || error.kind !== "entityExists") throw error;
      // A listener at another gateway may just have made it.
      const made = await this.find(namespace, name);
      if (made) return made;
      throw pathTaken(name);
    }
  }

  /** A listener that joins through another gateway at this very moment is closed, reconnects and makes it again. */
  async deleteIfDeserted(relay: RelayDefinition): Promise<void> {
    if (!relay.settings.dynamic || this.directory.ownsAny(relay.id)) return;
    if ((await this.directory.read(relay.id)).length > 0) return;
    const attempt = this.attemptAt("deleteEntity", relay.namespace, relay.name);
    await this.catalog.audited(attempt, ({ entities }) => entities.deleteIfUnchanged(relay));
  }

  /** Deletes those whose gateway was killed. It takes two sweeps, so that listeners have time to come back. */
  async sweep(): Promise<void> {
    const desertedBefore = this.deserted;
    this.deserted = new Set();
    const inUse = await this.directory.relaysInUse();
    for await (const relay of this.allRelays()) {
      if (!relay.settings.dynamic || inUse.has(relay.id)) continue;
      if (desertedBefore.has(relay.id)) await this.deleteIfDeserted(relay);
      else this.deserted.add(relay.id);
    }
  }

  private attemptAt(action: string, namespace: string, name: string): Attempt {
    return ownAttempt("dynamic-relay", action, this.catalog.findNamespace(namespace), name);
  }

  private async find(namespace: string, name: string): Promise<RelayDefinition | null> {
    const entity = await this.catalog.findEntity(namespace, name, { revalidate: true });
    return entity?.kind === "relay" ? entity : null;
  }

  private async *allRelays(): AsyncGenerator<RelayDefinition> {
    for (const { name } of this.catalog.namespaces.list()) {
      for (let skip = 0, count = PAGE_SIZE; count === PAGE_SIZE; skip += PAGE_SIZE) {
        const page = await this.catalog.entities.list(name, "relay", { skip, top: PAGE_SIZE });
        count = page.length;
        yield* page;
      }
    }
  }
}

function pathTaken(name: string): RelayError {
  return new RelayError(
    403,
    `Listening cannot create '${name}': its path overlaps that of another entity or of the server.`,
  );
}
