/** The drill of docs/second-site.md, under load: lose the first site, serve from the second, and fail back. */

import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { check } from "../checker/checker.ts";
import { ofKind, succeeded } from "../checker/history.ts";
import { checkAround, numbersGivenTwice } from "../checker/lost-time.ts";
import { Dice } from "../workload/dice.ts";
import { combine, SCENARIOS } from "../workload/scenarios.ts";
import { create, keepEvidence, nowMs, RECOVERY_PATIENCE_MS, startWorkload } from "./run.ts";
import { operationsAt } from "./sdk-client.ts";
import { Site, STORES, type StoreName } from "./site.ts";

/** The JavaScript SDK has no transactions, and a purge does not say which messages a lost one took. */
const { transactions: _, purge: __, ...kept } = SCENARIOS;
const scenario = combine(Object.values(kept));
const SERVING_MS = 2_000;

/** Writes that show how far each store has got: relays, which no broker puts back, for the gateway store, or else messages. */
async function markersOf(site: Site) {
  const { containers } = await site.status();
  const queues = new Map<string, string>();
  for (let count = 0; queues.size < 2; count++) {
    const path = `markers-${count}`;
    const made = await operationsAt(site.port).call("createEntity", { path }, { kind: "queue", settings: {} });
    queues.set(containers.find(({ id }) => id === made.containers[0]).store, path);
  }
  return {
    async write({ port }: Site, store: StoreName, text: string) {
      const api = operationsAt(port);
      if (store === "gateway")
        await api.call("createEntity", { path: `mark-${text}` }, { kind: "relay", settings: {} });
      else await api.call("send", { path: queues.get(store)! }, { messages: [{ messageId: text, body: "" }] });
    },
    async read({ port }: Site, store: StoreName) {
      const api = operationsAt(port);
      if (store !== "gateway")
        return (await api.call("browse", { path: queues.get(store)! })).items.map(({ messageId }) => messageId);
      return (await api.call("listEntities", {})).items.flatMap(({ path }) => /^mark-(.*)/.exec(path)?.[1] ?? []);
    },
  };
}

/** Gives the time from the gateway store's promotion until every container is served. */
async function takeOver(site: Site, promote: () => Promise<void>) {
  const timing = site.promoted().then(async () => {
    const promotedAtMs = nowMs();
    await site.serving();
    return Math.round(nowMs() - promotedAtMs);
  });
  return (await Promise.all([timing, promote()]))[0];
}

test.for([
  { replication: "synchronous", loses: "nothing" },
  { replication: "asynchronous", loses: "only what had not been replicated" },
])(
  "the loss of a site with $replication replication loses $loses, and failing back no more",
  async ({ replication }) => {
    const isSynchronous = replication === "synchronous";
    const dice = new Dice(Date.now());
    const log: string[] = [];
    const [first, second] = [await Site.create("first", log), await Site.create("second", log)];
    first.startNodes();
    await first.serving();
    await create(first.port, scenario.entities);
    const markers = await markersOf(first);
    await second.follow(first, isSynchronous);

    let serving = first;
    const workload = startWorkload(dice, scenario, () => serving.port);
    await sleep(SERVING_MS);
    const fromMs = nowMs();
    for (const store of STORES) await second.catchUp(first, store);
    for (const store of dice.shuffled([...STORES])) {
      await markers.write(first, store, "early");
      await second.catchUp(first, store);
      if (!isSynchronous) second.cutOff(store);
      await markers.write(first, store, "late");
      await sleep(dice.between(300, 1_000));
    }
    await first.lose();
    const untilMs = nowMs();
    serving = second;
    const failOverMs = await takeOver(second, () =>
      isSynchronous ? second.promoteWithPostgres() : second.promoteWithBusway(),
    );
    await first.killNodes();
    const survivors = isSynchronous ? ["early", "late"] : ["early"];
    for (const store of STORES) expect(await markers.read(second, store), store).toEqual(survivors);

    await first.follow(second, false);
    await sleep(SERVING_MS);
    for (const store of STORES) await markers.write(second, store, "second");
    await second.stop();
    const stoppedAtMs = nowMs();
    serving = first;
    const failBackMs = await takeOver(first, () => first.promoteWithBusway());
    for (const store of STORES) expect(await markers.read(first, store), store).toEqual([...survivors, "second"]);
    const history = await workload.finish(RECOVERY_PATIENCE_MS);

    const findings = isSynchronous
      ? [...check(history).map(({ finding }) => finding), ...numbersGivenTwice(history)]
      : checkAround(history, { fromMs, untilMs }, ({ destinations }) => destinations.includes("left"));
    if (findings.length > 0) keepEvidence(history, [{ fromMs, untilMs, stoppedAtMs }], log.join("\n"));
    console.log(
      `The loss of a site, ${replication}: ${history.operations.length} operations. Every container was served ` +
        `${failOverMs} ms after the promotion, and ${failBackMs} ms after that of failing back.`,
    );
    expect(findings.slice(0, 20)).toEqual([]);
    // A site through which nothing passed would break no promise.
    const sentAtMs = ofKind(history.operations, "send").flatMap((send) => (succeeded(send) ? send.endMs : []));
    const siteAt = (atMs: number) => (atMs < untilMs ? "first" : atMs < stoppedAtMs ? "second" : "first again");
    expect(new Set(sentAtMs.map(siteAt))).toEqual(new Set(["first", "second", "first again"]));
  },
);
