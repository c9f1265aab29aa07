/** What every run on real processes shares. */

import { mkdtempSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { waitFor } from "../../../scripts/local-unit.js";
import { formatOperation, type History } from "../checker/history.ts";
import type { Dice } from "../workload/dice.ts";
import type { EntityPlan, Scenario } from "../workload/scenarios.ts";
import { Workload } from "../workload/workload.ts";
import { operationsAt, SdkClient } from "./sdk-client.ts";

const PACE_MS = 200;
export const RECOVERY_PATIENCE_MS = 90_000;

let lastMs = 0;
/** Never the same twice, so that a history shows which of two events came first. */
export function nowMs() {
  lastMs = Math.max(Date.now(), lastMs + 0.001);
  return lastMs;
}

export async function create(port: number, entities: readonly EntityPlan[]) {
  const operations = operationsAt(port);
  await waitFor("a broker", async () => (await fetch(`http://127.0.0.1:${port}/health`)).ok);
  for (const { kind, name, settings, subscriptions } of entities) {
    await operations.call("createEntity", { path: name }, { kind, settings });
    for (const [subscription, own] of subscriptions) {
      const path = `${name}/Subscriptions/${subscription}`;
      await operations.call("createEntity", { path }, { kind: "subscription", settings: own });
    }
  }
}

export function limitNamespace(port: number, limits: Record<string, number | null>) {
  return operationsAt(port).call("updateNamespace", { name: "default" }, limits);
}

export function startWorkload(dice: Dice, scenario: Scenario, choosePort: () => number) {
  const clients: SdkClient[] = [];
  const connect = () => clients[clients.push(new SdkClient(choosePort, nowMs)) - 1]!;
  onTestFinished(async () => {
    await Promise.race([Promise.all(clients.map((client) => client.close())), sleep(2_000)]);
  });
  return new Workload({ dice, nowMs, sleep, connect, paceMs: PACE_MS }, scenario);
}

export function keepEvidence(history: History, faults: readonly object[], log: string) {
  const directory = mkdtempSync(join(tmpdir(), "busway-chaos-"));
  writeFileSync(join(directory, "history.jsonl"), history.operations.map(formatOperation).join("\n"));
  writeFileSync(join(directory, "faults.jsonl"), faults.map((fault) => JSON.stringify(fault)).join("\n"));
  writeFileSync(join(directory, "servers.log"), log);
  console.log(`The history, the faults and the servers' logs are in ${directory}`);
}
