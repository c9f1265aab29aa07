import {
  type Delivery,
  type History,
  type Intervention,
  SCHEDULED,
  type SessionLock,
  type Settlement,
} from "../checker/history.ts";
import { type Browsed, bodyOf, type Client, type Inlet, type Received, Refused, tokenOf } from "./client.ts";
import type { Dice } from "./dice.ts";
import { Recorder } from "./recorder.ts";
import { LOCK_DURATION_MS, type PlacePlan, type ProducerPlan, type Scenario } from "./scenarios.ts";

export interface Surroundings {
  readonly dice: Dice;
  /** Unix time, as the brokers see it. */
  nowMs(): number;
  sleep(durationMs: number): Promise<void>;
  /** Each actor has a client of its own. */
  connect(): Client;
  /** How far a broker's clock may be from that. */
  readonly clockErrorMs?: number;
  /** The mean time between a producer's sends. */
  readonly paceMs: number;
}

const RECEIVE_WAIT_MS = 1_500;
const SESSION_IDS = ["a", "b", "c"];
const BURST = 40;
const DEAD_LETTERS = "/$DeadLetterQueue";

/** Senders, receivers and operators that go on whatever happens, and write down what they see. */
export class Workload {
  private readonly recorder: Recorder;
  private readonly dice: Dice;
  private readonly producers: Promise<void>[];
  private readonly others: Promise<void>[] = [];
  private phase: "faults" | "recovery" | "done" = "faults";
  private lastToken = 0;

  constructor(
    private readonly world: Surroundings,
    private readonly scenario: Scenario,
  ) {
    this.recorder = new Recorder(() => world.nowMs());
    this.dice = world.dice;
    this.producers = scenario.producers.map((plan, index) => this.produce(plan, `producer ${index}`));
    for (const place of scenario.places) {
      for (const _ of place.isPurged ? [1] : [1, 2]) {
        this.repeat((client) => (place.hasSessions ? this.holdSession(client, place) : this.consume(client, place)));
      }
      if (place.isOperated) this.repeat((client) => this.operate(client, place));
      if (place.isDeferring) this.repeat((client) => this.receiveDeferred(client, place));
      if (place.isPurged) this.repeat((client) => this.purge(client, place));
    }
  }

  /** Call it once the faults have ended. It has every message consumed, and gives the history. */
  async finish(patienceMs: number): Promise<History> {
    const { places, entities } = this.scenario;
    const deadlineMs = this.world.nowMs() + patienceMs;
    const client = this.world.connect();
    let isSending = true;
    const obstacle = async () => {
      if (isSending) return "A sender does not get through.";
      for (const { name } of entities.toReversed())
        if ((await client.countMessages(name)) > 0) return `${name} is not empty.`;
      return null;
    };
    // What a session's receiver has deleted and not handed over comes back when it closes.
    const mayRefill = places.some(({ atMostOnce, hasSessions }) => atMostOnce && hasSessions);
    const lastingObstacle = async () =>
      (await obstacle()) ?? (mayRefill ? this.world.sleep(2 * RECEIVE_WAIT_MS).then(obstacle) : null);
    this.phase = "recovery";
    void Promise.all(this.producers).then(() => (isSending = false));
    for (const place of places) this.repeat((own) => this.consume(own, place, DEAD_LETTERS));
    await this.recorder.attempt({ kind: "recover" }, async () => {
      for (;;) {
        const found = await lastingObstacle().catch((error: Error) => error.message);
        if (found === null) return;
        if (this.world.nowMs() > deadlineMs) throw new Refused(found);
        await this.world.sleep(500);
      }
    });
    this.phase = "done";
    await Promise.race([Promise.all(this.others), this.world.sleep(2 * RECEIVE_WAIT_MS)]);
    return { places, operations: this.recorder.operations, clockErrorMs: this.world.clockErrorMs ?? 0 };
  }

  /** What a step does not record changes no message, so its errors only make the actor try again. */
  private repeat(step: (client: Client) => Promise<void>) {
    const client = this.world.connect();
    const loop = async () => {
      while (this.phase !== "done") await step(client).catch(() => this.world.sleep(300));
    };
    this.others.push(loop());
  }

  private rest(paces = 1) {
    return this.world.sleep(this.dice.between(0, 2 * paces * this.world.paceMs));
  }

  private newTokens(count: number) {
    return Array.from({ length: count }, () => `m${++this.lastToken}`);
  }

  /** Ends with the first send that succeeds after the faults. */
  private async produce(plan: ProducerPlan, name: string) {
    const client = this.world.connect();
    while (this.phase !== "done") {
      const isLast = this.phase === "recovery";
      const depth = this.dice.whole(1, client.pipelineDepth);
      const send = () => this.send(client, plan, name);
      const sends = await Promise.all(
        plan.style === "imported" ? this.importFile(client, plan, name) : Array.from({ length: depth }, send),
      );
      if (isLast && sends.every(({ outcome }) => outcome === "succeeded")) return;
      await this.rest();
    }
  }

  private async send(client: Client, { entity, destinations, style }: ProducerPlan, name: string) {
    const { dice } = this;
    const count = style === "bursts" && dice.chance(0.2) ? BURST : dice.chance(0.7) ? 1 : 3;
    const tokens = style === "large" && dice.chance(0.2) ? [`large-${this.newTokens(1)}`] : this.newTokens(count);
    const sessionId = style === "sessions" || style === "bursts" ? dice.pick(SESSION_IDS) : undefined;
    const scheduledAtMs = style === "scheduled" ? Math.ceil(this.world.nowMs()) + dice.whole(100, 3_000) : undefined;
    const stream = style === "ordered" || style === "large" || sessionId ? `${name} ${sessionId}` : null;
    const messages = tokens.map((token) => ({ messageId: token, body: bodyOf(token), sessionId, scheduledAtMs }));
    const facts = { tokens, destinations, stream, notBeforeMs: scheduledAtMs ?? null, completes: null };
    const attempt = () => this.recorder.attempt({ kind: "send", ...facts }, () => client.send(entity, messages));
    const first = await attempt();
    if (style !== "repeats") return first;
    await this.rest();
    return attempt();
  }

  /** A file is not sent all or none, so each of its lines is an operation. */
  private importFile(client: Client, { entity, destinations }: ProducerPlan, stream: string) {
    const tokens = this.newTokens(this.dice.whole(1, 3));
    const lines = tokens.map((token) => JSON.stringify({ messageId: token, body: bodyOf(token).toString() }));
    const done = client.importFile(entity, Buffer.from(lines.join("\n"))).catch((error: Error) => {
      throw new Error(error.message);
    });
    const facts = { kind: "send", destinations, stream, notBeforeMs: null, completes: null, isImport: true } as const;
    return tokens.map((token) => this.recorder.attempt({ ...facts, tokens: [token] }, () => done));
  }

  private async consume(client: Client, place: PlacePlan, suffix = "") {
    const deletes = place.atMostOnce === true;
    const openedAtMs = this.world.nowMs();
    const inlet = await client.openReceiver(place.path + suffix, deletes ? "receiveAndDelete" : "peekLock");
    await this.useInlet(inlet, 20, async () => {
      const handling = (await inlet.receive(this.credit(), RECEIVE_WAIT_MS)).map((message) => {
        const lockedUntilMs = deletes ? null : message.lockedUntilMs;
        const startMs =
          lockedUntilMs === null ? openedAtMs : lockedUntilMs - LOCK_DURATION_MS - (this.world.clockErrorMs ?? 0);
        const delivery = this.noteDelivery(place, message, startMs, { lockedUntilMs, isDeadLetter: suffix !== "" });
        return deletes ? null : this.handle(place, message, delivery);
      });
      await Promise.all(handling);
      // An operator can touch only what is left waiting.
      if (this.phase === "faults") await this.rest(place.isOperated || place.isPurged ? 3 : 0.5);
      return true;
    });
  }

  private async holdSession(client: Client, place: PlacePlan) {
    const { recorder, world, dice } = this;
    const startMs = world.nowMs();
    const wanted = this.phase === "faults" && dice.chance(0.3) ? dice.pick(SESSION_IDS) : null;
    const deletes = place.atMostOnce === true;
    const inlet = await client.acceptSession(place.path, wanted, deletes ? "receiveAndDelete" : "peekLock");
    const { sessionId } = inlet;
    const session: SessionLock = recorder.observe(
      { kind: "accept", place: place.path, sessionId },
      startMs,
      world.nowMs(),
    );
    await recorder.attempt({ kind: "readState", session, value: null }, async () => ({
      value: await inlet.readState(),
    }));
    await this.useInlet(inlet, 4, async () => {
      const messages = await inlet.receive(this.credit(), RECEIVE_WAIT_MS / 3);
      const deliveries = messages.map((message) =>
        this.noteDelivery(place, message, startMs, {
          session,
          lockEpoch: null,
          ...(deletes && { lockedUntilMs: null }),
        }),
      );
      if (!deletes)
        await Promise.all(messages.map((message, index) => this.handle(place, message, deliveries[index]!)));
      const [value] = this.newTokens(1) as [string];
      const write = await recorder.attempt({ kind: "writeState", session, value }, () => inlet.writeState(value));
      return messages.length > 0 && write.outcome === "succeeded";
    });
  }

  private async useInlet(inlet: Inlet, mostRounds: number, round: () => Promise<boolean>) {
    try {
      for (let left = this.dice.whole(1, mostRounds); left > 0 && this.phase !== "done"; left--) {
        if (!(await round())) break;
      }
    } finally {
      await inlet.close();
    }
  }

  private credit() {
    return this.phase === "faults" ? this.dice.whole(1, 10) : 100;
  }

  private noteDelivery(place: PlacePlan, message: Received, startMs: number, more: Partial<Delivery>): Delivery {
    const { body, sequence, deliveryCount, subject, lockedUntilMs, lockEpoch, arrivedAtMs } = message;
    const seen = { place: place.path, token: tokenOf(body), sequence, deliveryCount, lockedUntilMs, lockEpoch };
    const facts = { kind: "deliver", ...seen, edit: subject, isDeadLetter: false, session: null, ...more } as const;
    return this.recorder.observe(facts, startMs, arrivedAtMs);
  }

  private async handle(place: PlacePlan, message: Received, delivery: Delivery) {
    const { dice, recorder } = this;
    const settle = (action: Settlement["action"]) =>
      recorder.attempt({ kind: "settle", delivery, action }, () => message.settle(action));
    const dawdles = () => this.phase === "faults" && dice.chance(0.02);
    // A lock that is kept for long lives through moves and failovers, or runs out.
    if (dawdles()) await this.world.sleep(dice.between(0, 1.2 * LOCK_DURATION_MS));
    if (dawdles()) {
      await settle("renew");
      await this.world.sleep(dice.between(0, LOCK_DURATION_MS));
    }
    if (this.phase === "faults" && place.isDeferring && dice.chance(0.5)) {
      await settle("defer");
    } else if (this.phase === "faults" && dice.chance(0.2)) {
      await settle(dice.pick(["abandon", "abandon", "deadLetter", place.isOperated ? "defer" : "abandon"] as const));
    } else if (place.feeds === undefined) {
      await settle("complete");
    } else {
      const { entity, destinations } = place.feeds;
      const tokens = this.newTokens(2);
      const messages = tokens.map((token) => ({ messageId: token, body: bodyOf(token) }));
      const facts = { tokens, destinations, stream: null, notBeforeMs: null, completes: delivery };
      await recorder.attempt({ kind: "send", ...facts }, () => message.completeAndSend!(entity, messages));
    }
  }

  private async operate(client: Client, { path: place }: PlacePlan) {
    const { dice } = this;
    const isDeadLetter = this.phase === "faults" && dice.chance(0.4);
    const path = isDeadLetter ? place + DEAD_LETTERS : place;
    const act = ({ token, sequence, state, sessionId }: Browsed, action: Intervention["action"]) => {
      const seen = { place, token, sequence: state === "scheduled" ? SCHEDULED : sequence };
      const edit = action === "resubmit" && dice.chance(0.5) ? this.newTokens(1)[0] : undefined;
      const edited = { messageId: token, sessionId, subject: edit, body: bodyOf(token).toString() };
      return this.recorder.attempt({ kind: "intervene", ...seen, action, edit }, async () => {
        const acting = edit ? client.resubmitEdited(path, sequence, edited) : client.intervene(path, sequence, action);
        if (!(await acting)) throw new Refused("It was passed over.");
      });
    };
    const messages = await client.browse(path);
    if (this.phase !== "faults") {
      await Promise.all(messages.filter(({ state }) => state === "deferred").map((each) => act(each, "deliverNow")));
    } else if (messages.length > 0) {
      const actions = isDeadLetter ? (["resubmit", "resubmit"] as const) : (["deadLetter", "deliverNow"] as const);
      await act(dice.pick(messages), dice.pick([...actions, "delete"] as const));
    }
    await this.rest();
  }

  private async receiveDeferred(client: Client, place: PlacePlan) {
    const receive = async ({ sequence }: Browsed) => {
      const startMs = this.world.nowMs();
      const message = await client.receiveDeferred!(place.path, sequence);
      await this.handle(place, message, this.noteDelivery(place, message, startMs, { isByNumber: true }));
    };
    await Promise.all((await client.browse(place.path)).filter(({ state }) => state === "deferred").map(receive));
    await this.rest();
  }

  private async purge(client: Client, { path: place }: PlacePlan) {
    await this.rest(6);
    if (this.phase !== "faults") return;
    await this.recorder.attempt({ kind: "purge", place, count: 0 }, async () => ({ count: await client.purge(place) }));
  }
}
