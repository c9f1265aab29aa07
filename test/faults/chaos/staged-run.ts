import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished } from "vitest";
import { waitFor } from "../../../scripts/local-unit.js";
import { check } from "../checker/checker.ts";
import type { Delivery, History, Settlement } from "../checker/history.ts";
import { bodyOf, type Inlet, tokenOf } from "../workload/client.ts";
import { Recorder } from "../workload/recorder.ts";
import { nowMs } from "./run.ts";
import { SdkClient } from "./sdk-client.ts";

/** Longer than any deadline of Busway's, so that it is Busway that ends a call. */
const PATIENCE_MS = 60_000;

/** The steps of a workload one at a time, recorded for the checker. */
export class StagedRun {
  private readonly recorder = new Recorder(nowMs);
  private lastToken = 0;

  connect(port: number, patienceMs = PATIENCE_MS) {
    const client = new SdkClient(() => port, nowMs, patienceMs);
    onTestFinished(() => Promise.race([client.close(), sleep(2_000)]));
    return client;
  }

  send(
    client: SdkClient,
    queue: string,
    { count = 1, sessionId = undefined as string | undefined, prefix = "m" } = {},
  ) {
    const tokens = Array.from({ length: count }, () => `${prefix}${++this.lastToken}`);
    const messages = tokens.map((token) => ({ messageId: token, body: bodyOf(token), sessionId }));
    const facts = { tokens, destinations: [queue], stream: null, notBeforeMs: null, completes: null };
    return this.recorder.attempt({ kind: "send", ...facts }, () => client.send(queue, messages));
  }

  async acceptSession(client: SdkClient, place: string, sessionId: string) {
    const startMs = nowMs();
    const inlet = await client.acceptSession(place, sessionId);
    return { inlet, session: this.recorder.observe({ kind: "accept", place, sessionId }, startMs, nowMs()) };
  }

  /** Gives a function for each message that settles it. */
  async receive(inlet: Inlet, place: string, count: number, waitMs = 200, more: Partial<Delivery> = {}) {
    const startMs = nowMs();
    return (await inlet.receive(count, waitMs)).map((message) => {
      const { sequence, deliveryCount, lockedUntilMs, lockEpoch } = message;
      const seen = { place, token: tokenOf(message.body), sequence, deliveryCount, lockedUntilMs, lockEpoch };
      const facts = { kind: "deliver", ...seen, edit: null, isDeadLetter: false, session: null, ...more } as const;
      const delivery = this.recorder.observe(facts, startMs, message.arrivedAtMs);
      return (action: Settlement["action"]) =>
        this.recorder.attempt({ kind: "settle", delivery, action }, () => message.settle(action));
    });
  }

  /** For long locks. A call that runs out can leave a late message locked and unseen, so this one does not. */
  async hold(inlet: Inlet, place: string, more: Partial<Delivery> = {}) {
    return (await this.receive(inlet, place, 1, PATIENCE_MS, more))[0]!;
  }

  /** Empties the queues, whose locks must be short, so that whatever was stored is seen, and then asks the checker. */
  async judge(client: SdkClient, queues: readonly string[], known: Partial<History> = {}) {
    await this.recorder.attempt({ kind: "recover" }, async () => {
      for (const queue of queues) {
        const inlet = await client.openReceiver(queue, "peekLock");
        await waitFor(`${queue} to be empty`, async () => {
          await Promise.all((await this.receive(inlet, queue, 500)).map((settle) => settle("complete")));
          return (await client.countMessages(queue)) === 0;
        });
        await inlet.close();
      }
    });
    expect(check({ places: [], operations: this.recorder.operations, ...known }).slice(0, 20)).toEqual([]);
  }
}
