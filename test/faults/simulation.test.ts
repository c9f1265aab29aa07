import { join } from "node:path";
import { afterEach, describe, expect, test, vi } from "vitest";
import { CommandLog } from "../../src/broker/command-logs.ts";
import { OutgoingQueue } from "../../src/broker/outgoing.ts";
import { UnstoredLocks } from "../../src/cluster/routing/unstored-locks.ts";
import { CommitBacklog } from "../../src/cluster/stores/commit-backlog.ts";
import { Throttle } from "../../src/entity-client/throttle.ts";
import { Budget } from "../../src/messaging/budget.ts";
import { StoredLocks } from "../../src/messaging/queue/stored-locks.ts";
import { ArrivalLog } from "../../src/messaging/tail/arrival-log.ts";
import { ClientExit } from "../../src/server/client-exit.ts";
import { describeMessagingStore } from "../store/messaging-conformance.ts";
import { ROOT, runBusway } from "../support/server.ts";
import type { Violation } from "./checker/checker.ts";
import { FAULTS, type FaultName } from "./simulation/faults.ts";
import { MemoryStore } from "./simulation/memory-store.ts";
import { findingsOf, simulate } from "./simulation/simulate.ts";

const SEEDS = 200;
const SIMULATE = join(ROOT, "scripts/simulate.js");

describe("the simulated store", () => {
  const store = new MemoryStore("simulated", () => 1);
  describeMessagingStore(() => store);
});

test("a seed replays its run exactly, and another seed gives another", async () => {
  const first = await simulate(3);
  expect((await simulate(4)).history).not.toEqual(first.history);
  expect(await simulate(3)).toEqual(first);
});

test(`${SEEDS} seeds break no promise, and meet every kind of fault and outcome`, async () => {
  // Bundled, it runs far faster than under the test runner.
  const { code, stdout } = await runBusway(["--seeds", String(SEEDS)], { command: [process.execPath, SIMULATE] });
  expect(code, stdout).toBe(0);
  const expected = [
    ...Object.keys(FAULTS).map((name) => `fault ${name}`),
    "fault container changed store",
    "fault politeStop alone",
    ...["succeeded", "failed", "unknown"].flatMap((outcome) => [`send ${outcome}`, `settle complete ${outcome}`]),
    ...["delete", "deadLetter", "resubmit", "edit", "deliverNow"].map((action) => `intervene ${action} succeeded`),
    ...["transaction", "import", "purge", "writeState"].map((name) => `${name} succeeded`),
  ];
  expect(expected.filter((name) => !stdout.includes(`  ${name}\n`))).toEqual([]);
}, 300_000);

describe("the checker notices the loss of", () => {
  afterEach(() => vi.restoreAllMocks());

  async function expectToBreak(demand: Violation["demand"], faults: FaultName[]) {
    for (let seed = 1; seed <= SEEDS; seed++) {
      // Without a safeguard, a run can be so damaged that it never reaches the checker. That does not count.
      const { violations } = await simulate(seed, { faults }).catch(() => ({ violations: [] }));
      if (violations.some((violation) => violation.demand === demand)) return seed;
    }
    return expect.fail(`No seed broke the demand ${demand}.`);
  }

  async function expectSafeguardToMatter(demand: Violation["demand"], faults: FaultName[], takeOut: () => void) {
    takeOut();
    const seed = await expectToBreak(demand, faults);
    vi.restoreAllMocks();
    expect(findingsOf(await simulate(seed, { faults }))).toEqual([]);
  }

  test("the fence", () =>
    expectSafeguardToMatter("nothingLost", ["unknownCommits"], () => {
      vi.spyOn(MemoryStore.prototype, "passesFence").mockReturnValue(true);
    }));

  test("the resend guard", () =>
    expectSafeguardToMatter("storedOnce", ["loseReplies", "unknownCommits"], () => {
      const { judge } = CommandLog.prototype;
      vi.spyOn(CommandLog.prototype, "judge").mockImplementation(function (this: CommandLog, number, confirmed) {
        const verdict = judge.call(this, number, confirmed);
        return verdict === "applied" ? "new" : verdict;
      });
    }));

  test("stored locks", () =>
    expectSafeguardToMatter("locksLast", ["crash", "unknownCommits"], () => {
      vi.spyOn(StoredLocks.prototype, "storeSoon").mockReturnValue();
    }));

  test("a gateway's report of a session's latest locks", () =>
    expectSafeguardToMatter("locksLast", ["crash", "unknownCommits"], () => {
      vi.spyOn(UnstoredLocks.prototype, "all").mockReturnValue([]);
    }));

  test("the commits that are made while a container is copied", async () => {
    vi.spyOn(CommitBacklog.prototype, "add").mockReturnValue();
    await expectToBreak("nothingLost", ["drainStore"]);
  });

  test("the budget of a step", async () => {
    vi.spyOn(Budget.prototype, "exhausted", "get").mockImplementation(function (this: Budget) {
      return this.bytes === Infinity;
    });
    // Work that finds that nothing more fits must still be able to end the step.
    vi.spyOn(Budget.prototype, "exhaust").mockImplementation(function (this: Budget) {
      this.bytes = Infinity;
    });
    for (let seed = 1; seed <= SEEDS; seed++) {
      if (findingsOf(await simulate(seed, { faults: [] })).some((finding) => finding.includes("passed its budget")))
        return;
    }
    expect.fail("No seed had a step that was too long.");
  });

  test("a tap's stored list of its tails", async () => {
    vi.spyOn(ArrivalLog.prototype, "storeHolders").mockReturnValue();
    for (let seed = 3; seed <= SEEDS; seed += 3) {
      const findings = findingsOf(await simulate(seed, { faults: ["unknownCommits"] }));
      if (findings.some((finding) => finding.startsWith("No tail showed"))) return;
    }
    expect.fail("No seed had a tail that missed a message.");
  });

  test("the rule that a throttled send is not carried out", () =>
    expectSafeguardToMatter("nothingInvented", ["limits"], () => {
      const { spendInTurn } = Throttle.prototype;
      vi.spyOn(Throttle.prototype, "spendInTurn").mockImplementation(function (this: Throttle, cost, bytes, go) {
        if (spendInTurn.call(this, cost, bytes, go)) return true;
        this.waitForTurn(go);
        return false;
      });
    }));

  test("a stopping gateway's wait for its clients' answers", async () => {
    const choices = { faults: [], beginsWithStop: true };
    for (let seed = 1; seed <= SEEDS; seed++) {
      const exit = vi.spyOn(ClientExit.prototype, "leave").mockResolvedValue();
      const { violations } = await simulate(seed, choices);
      exit.mockRestore();
      if (violations.some(({ demand }) => demand === "leavesNoDoubt"))
        return expect(findingsOf(await simulate(seed, choices))).toEqual([]);
    }
    expect.fail("No seed left a call in doubt.");
  });

  test("the wait for the commit", () =>
    expectSafeguardToMatter("nothingLost", ["unknownCommits"], () => {
      vi.spyOn(OutgoingQueue.prototype, "reply").mockImplementation(OutgoingQueue.prototype.tell);
    }));
});
