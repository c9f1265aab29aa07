import { describe, expect, onTestFinished, test } from "vitest";
import { LocalUnit } from "../../../scripts/local-unit.js";
import { apiFor } from "../../gateway/operations/api.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { buildVersion1, hasHistory, upgrade } from "../../support/released-build.ts";
import { BAD_STATE, startWorker } from "../../support/stuck-worker.ts";
import { connect } from "../clients.ts";

const PATIENT = { timeout: 30_000 };

describe.runIf(hasHistory)("a stuck session", () => {
  describeWithPostgres("in a unit", () => {
    test("is freed through another gateway, and version 1's nodes are reported and not taken at their word", async () => {
      const unit = await LocalUnit.start({ program: buildVersion1(), brokers: 1, proxy: false });
      onTestFinished(() => unit.destroy());
      const [operators, workers] = unit.gateways;
      await upgrade(operators);
      const api = apiFor(operators.connectionString);
      const at = { path: "carts", sessionId: "s" };
      await api.call("createEntity", { path: "carts" }, { kind: "queue", settings: { requiresSession: true } });
      await api.call("setSessionState", at, BAD_STATE);
      await api.call("send", { path: "carts" }, { messages: [{ body: "1", sessionId: "s" }] });

      const early = await connect(workers).acceptSession("carts", "s");
      await expect(api.call("releaseSession", at, { state: null })).rejects.toThrow("broker is of version 1");
      expect(await early.getSessionState()).toBe("bad");
      expect((await api.call("listSessions", { path: "carts" })).items[0]!.lock!.connectionId).toBeNull();
      const old = await api.call("listConnections", { entity: "carts" });
      expect(old).toMatchObject({ items: [{ node: workers.id, keys: [] }], outdatedNodes: [workers.id] });
      expect(await api.call("listConnections", { key: "any" })).toMatchObject({
        items: [],
        outdatedNodes: [workers.id],
      });
      await early.close();

      await upgrade(unit.brokers[0]);
      await upgrade(workers);
      const worker = startWorker(workers.connectionString, "carts");
      await expect.poll(() => worker.states, PATIENT).toEqual(["bad"]);
      const id = (await api.call("listSessions", { path: "carts" })).items[0]!.lock!.connectionId!;
      const holder = { node: workers.id, links: expect.arrayContaining([expect.objectContaining({ sessionId: "s" })]) };
      await expect.poll(async () => (await api.call("listConnections", { id })).items, PATIENT).toMatchObject([holder]);
      expect(await api.call("releaseSession", at, { state: null })).toMatchObject({ takenFrom: { connectionId: id } });
      await expect.poll(() => worker, PATIENT).toMatchObject({ states: ["bad", null], bodies: [1] });
    });
  });
});
