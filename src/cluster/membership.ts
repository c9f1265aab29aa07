import type { Timer } from "../base/runtime.ts";
import { repeat, within } from "../base/scheduling.ts";
import { FORMAT } from "../model/broker-port.ts";
import type { ContainerEntry, GatewayStore, StoreLayout } from "../store/gateway-store.ts";
import type { ClusterContext } from "./context.ts";
import type { Member } from "./peers/messages.ts";
import { Reservations } from "./placement/reservations.ts";

const NODES_SECTION = "nodes";
const PEER_KEY_SETTING = "peerKey";
const PEER_KEY_BYTES = 32;
const REGISTRATION_LEASES = 3;

/** What the gateway store says about the unit. The last reading stands while that store is down. */
export class Membership {
  layout: StoreLayout = { stores: [], containers: [], draining: [], targets: {}, removed: [] };
  reservations = new Reservations([]);
  isStoreDown = false;
  private revision: number | null = null;
  private self: Member | null = null;
  private readingsBegun = 0;
  private readingKept = 0;
  private poll: Timer | null = null;

  constructor(
    private readonly context: ClusterContext,
    private readonly store: GatewayStore,
  ) {}

  get containers(): readonly ContainerEntry[] {
    return this.layout.containers;
  }

  /** The first node of a unit makes it. */
  async peerKey(): Promise<Buffer> {
    const offer = this.context.runtime.random.bytes(PEER_KEY_BYTES).toString("base64");
    return Buffer.from(await this.store.swapSetting(PEER_KEY_SETTING, offer, null), "base64");
  }

  async readContainers(): Promise<void> {
    const reading = ++this.readingsBegun;
    const layout = await this.store.layout.read();
    if (reading < this.readingKept) return;
    this.readingKept = reading;
    this.layout = layout;
  }

  async readReservations(): Promise<void> {
    const { definitions } = this.store;
    const { revision } = await definitions.changedSince(null);
    if (revision !== this.revision) this.reservations = new Reservations(await definitions.listNamespaces());
    this.revision = revision;
  }

  /** Registers this node and keeps it so, reporting the members after each reading. */
  async join(self: Member, onMembers: (members: readonly Member[]) => void): Promise<void> {
    const { runtime, timing, logger } = this.context;
    this.self = self;
    onMembers(await this.refresh(self));
    this.poll = repeat(runtime.steadyClock, timing.membershipPollMs, async () => {
      try {
        const members = await within(runtime.steadyClock, timing.leaseMs, this.refresh(self));
        if (this.isStoreDown) logger.info({}, "The gateway store is back");
        this.isStoreDown = false;
        onMembers(members);
      } catch (error) {
        if (!this.isStoreDown && this.self !== null) logger.error({ err: error }, "The gateway store is down");
        this.isStoreDown = true;
      }
    });
  }

  async leave(): Promise<void> {
    const { runtime, timing, logger } = this.context;
    const { self } = this;
    this.self = null;
    this.poll?.cancel();
    if (self === null || this.isStoreDown) return;
    await within(runtime.steadyClock, timing.leaseMs, this.store.registry.remove(NODES_SECTION, self.processId)).catch(
      (error: unknown) => logger.warn({ err: error }, "The node could not sign off, and its entry will lapse instead"),
    );
  }

  private async refresh(self: Member): Promise<Member[]> {
    const { registry } = this.store;
    const entry = { key: self.processId, holder: self.processId, value: JSON.stringify(self) };
    await registry.put(NODES_SECTION, entry, REGISTRATION_LEASES * this.context.timing.leaseMs);
    await this.readReservations();
    await this.readContainers();
    const members = (await registry.list(NODES_SECTION, "")).map(({ value }) => JSON.parse(value) as Member);
    if (members.every(({ format = 1 }) => format >= FORMAT)) await this.store.upgrade();
    return members;
  }
}
