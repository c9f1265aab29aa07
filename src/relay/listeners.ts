import type { Caller } from "../auth/authenticator.ts";
import type { Grant } from "../auth/grants.ts";
import type { Logger } from "../base/logger.ts";
import { delay, type Runtime, randomId } from "../base/runtime.ts";
import { until } from "../base/scheduling.ts";
import { turnOf } from "../catalog/entities.ts";
import { SerialChanges } from "../catalog/serial.ts";
import type { Peers } from "../cluster/peers/peers.ts";
import type { RelayDefinition } from "../model/definitions.ts";
import type { UpgradeExchange } from "../model/fronts.ts";
import { entityResource } from "../model/paths.ts";
import { type RelayAccess, relayTokenOf } from "./access.ts";
import { toWebSocketUrl } from "./addresses.ts";
import { ControlChannel } from "./control-channel.ts";
import { type ListenerDirectory, type ListenerRecord, MAX_LISTENERS } from "./directory.ts";
import type { DynamicRelays } from "./dynamic-relays.ts";
import { CLOSE_REASON, gatewayStopping, RelayError } from "./failures.ts";
import { type OfferCall, type OfferResult, type OutcomeCall, TOPIC } from "./peer-calls.ts";
import type { ControlOutcome, ReturnAddress } from "./rendezvous.ts";
import { CLOSE_CODE } from "./websocket/frames.ts";
import { acceptWebSocket } from "./websocket/handshake.ts";

/** Every client renews its token at the moment of expiry, not before. */
const EXPIRY_GRACE_MS = 300_000;
/** A listener that is never idle is offered nothing for this long before it is sent away. */
const LAST_ANSWERS_MS = 2_000;
/** Its record then stays this long, so that senders wait for it to come back and a dynamic relay is not deleted. */
const COME_BACK_MS = 2_000;

export interface ListenerServices {
  readonly runtime: Runtime;
  readonly logger: Logger;
  readonly peers: Peers;
  readonly access: RelayAccess;
  readonly directory: ListenerDirectory;
  readonly dynamicRelays: DynamicRelays;
}

interface Listener {
  readonly relay: RelayDefinition;
  readonly record: ListenerRecord;
  readonly caller: Caller;
  readonly control: ControlChannel;
  grant: Grant;
  /** The latest token that waits to be checked. One is checked at a time, however fast they come. */
  renewal: string | null;
}

/** The listeners that this gateway owns. */
export class Listeners {
  private readonly byConnection = new Map<string, Listener>();
  /** Comings and goings on one relay take turns, so that one who leaves does not delete it under one who comes. */
  private readonly turns: SerialChanges;
  private readonly releases = new Set<Promise<void>>();
  /** By connection id, until their records have gone. */
  private readonly moving = new Set<string>();
  private closed = false;

  constructor(private readonly services: ListenerServices) {
    this.turns = new SerialChanges(services.runtime);
  }

  get count(): number {
    return this.byConnection.size;
  }

  async admit(exchange: UpgradeExchange, name: string, id: string): Promise<void> {
    const { runtime, peers, access, directory, dynamicRelays } = this.services;
    const { host, foreignSite, remoteAddress } = exchange.context;
    const caller = { host, foreignSite, remoteAddress };
    const grant = await access.authorize(relayTokenOf(exchange), caller, entityResource(name), "Listen");
    const record: ListenerRecord = {
      connectionId: randomId(runtime.random),
      nodeId: peers.self.id,
      id,
      baseUrl: toWebSocketUrl(exchange.context.baseUrl),
      remoteAddress,
      connectedAtMs: runtime.wallTimeMs(),
    };
    await this.turns.run(turnOf(grant.namespace, name), async () => {
      if (this.closed) throw gatewayStopping();
      const relay = await dynamicRelays.findOrCreate(grant.namespace, name, {
        actor: grant.principal,
        address: remoteAddress,
      });
      if (!(await directory.add(relay.id, record))) {
        throw new RelayError(403, `The relay '${relay.name}' has the ${MAX_LISTENERS} listeners that it may have.`);
      }
      const control = new ControlChannel(acceptWebSocket(exchange, runtime), {
        onOutcome: (to, outcome): void => this.sendBack(to, outcome),
        onRenewal: (token): void => void this.renew(listener, token),
        onEnd: (): void => this.release(listener),
      });
      const listener: Listener = { relay, record, caller, control, grant, renewal: null };
      this.byConnection.set(record.connectionId, listener);
      this.judge(listener);
    });
  }

  offer({ connectionId, offer }: OfferCall): OfferResult {
    if (this.moving.has(connectionId)) return "moving";
    const listener = this.byConnection.get(connectionId);
    if (!listener) return "gone";
    return listener.control.offer(offer, this.services.runtime.steadyClock.nowMs()) ? "sent" : "busy";
  }

  /** Closes those whose relay, key or token is no more. */
  enforce(): void {
    for (const listener of this.byConnection.values()) this.judge(listener);
  }

  ping(): void {
    for (const { control } of this.byConnection.values()) {
      control.forgetOverdue(this.services.runtime.steadyClock.nowMs());
      control.checkLiveness();
    }
  }

  async renewRecords(): Promise<void> {
    for (const { connectionId } of await this.services.directory.renew()) {
      this.byConnection.get(connectionId)?.control.close(CLOSE_CODE.goingAway, "The listener must register again.");
    }
  }

  /** Has each present listener connect again, once it has answered what it was asked. */
  async sendAway(graceMs: number): Promise<void> {
    const { steadyClock } = this.services.runtime;
    const move = async ({ control, record: { connectionId } }: Listener): Promise<void> => {
      await until(steadyClock, graceMs - LAST_ANSWERS_MS - COME_BACK_MS, () => !control.owesAnswers);
      if (!this.byConnection.has(connectionId)) return;
      this.moving.add(connectionId);
      await until(steadyClock, Math.min(graceMs, LAST_ANSWERS_MS), () => !control.owesAnswers);
      control.close(CLOSE_CODE.goingAway, CLOSE_REASON.moving);
    };
    await Promise.all([...this.byConnection.values()].map(move));
  }

  async close(): Promise<void> {
    this.closed = true;
    this.enforce();
    // One that is moving is released only when its socket has closed.
    await until(this.services.runtime.steadyClock, COME_BACK_MS, () => this.moving.size <= this.releases.size);
    await Promise.all(this.releases);
  }

  private judge({ relay, grant, control }: Listener): void {
    const { access, runtime } = this.services;
    if (this.closed) control.close(CLOSE_CODE.goingAway, CLOSE_REASON.stopping);
    else if (access.current(relay) === null) control.close(CLOSE_CODE.goingAway, CLOSE_REASON.deleted);
    else if (grant.isRevoked()) control.close(CLOSE_CODE.policyViolation, CLOSE_REASON.revoked);
    else if (runtime.wallTimeMs() >= grant.expiresAtMs + EXPIRY_GRACE_MS) {
      control.close(CLOSE_CODE.policyViolation, "The token has expired.");
    }
  }

  private async renew(listener: Listener, token: string): Promise<void> {
    const isChecking = listener.renewal !== null;
    listener.renewal = token;
    if (isChecking) return;
    const resource = entityResource(listener.relay.name);
    try {
      for (let checked: string | null = null; checked !== listener.renewal; ) {
        checked = listener.renewal;
        const grant = await this.services.access.authorize(checked, listener.caller, resource, "Listen");
        if (grant.namespaceId !== listener.grant.namespaceId) throw new RelayError(403, "Another namespace's token.");
        listener.grant = grant;
      }
      listener.renewal = null;
    } catch {
      // This is also how the Java listener, whose renewals never hold a token, comes to reconnect with a fresh one.
      listener.control.close(CLOSE_CODE.policyViolation, "The renewed token is not valid for this relay.");
    }
  }

  private sendBack({ nodeId, secret }: ReturnAddress, outcome: ControlOutcome): void {
    const { peers, logger } = this.services;
    peers
      .call(nodeId, TOPIC.outcome, { secret, outcome } satisfies OutcomeCall)
      .catch((error) => logger.debug({ nodeId, err: error }, "a relayed response did not reach its gateway"));
  }

  private release({ relay, record }: Listener): void {
    const { runtime, directory, dynamicRelays, logger } = this.services;
    const { connectionId } = record;
    this.byConnection.delete(connectionId);
    const remove = (): Promise<void> =>
      this.turns.run(turnOf(relay.namespace, relay.name), async () => {
        await directory.remove(relay.id, record);
        await dynamicRelays.deleteIfDeserted(relay);
      });
    const release = (this.moving.has(connectionId) ? delay(runtime.steadyClock, COME_BACK_MS).then(remove) : remove())
      .catch((error) => logger.warn({ relay: relay.name, err: error }, "a listener's record is left to lapse"))
      .finally(() => {
        this.releases.delete(release);
        this.moving.delete(connectionId);
      });
    this.releases.add(release);
  }
}
