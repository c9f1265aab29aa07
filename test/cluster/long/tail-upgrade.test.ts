import { describe, expect, onTestFinished, test } from "vitest";
import { LocalUnit } from "../../../scripts/local-unit.js";
import { apiFor } from "../../gateway/operations/api.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { buildVersion1, hasHistory, upgrade } from "../../support/released-build.ts";
import { Program } from "../../support/server.ts";

const PATIENT = { timeout: 30_000 };

describe.runIf(hasHistory)("while a unit has nodes of version 1", () => {
  describeWithPostgres("busway tail", () => {
    test("says that it polls, through a new gateway and an old one", async () => {
      const unit = await LocalUnit.start({ program: buildVersion1(), brokers: 1, proxy: false });
      onTestFinished(() => unit.destroy());
      const [upgraded] = unit.gateways;
      await upgrade(upgraded);
      const api = apiFor(upgraded.connectionString);
      await api.call("createEntity", { path: "orders" }, { kind: "queue" });
      for (const { id, connectionString } of unit.gateways) {
        const tail = new Program(["tail", "orders"], { env: { BUSWAY_CONNECTION_STRING: connectionString } });
        onTestFinished(() => void tail.end("SIGKILL"));
        await expect.poll(() => tail.stderr, PATIENT).toMatch(/version 1 cannot push.*Watching/s);
        await api.call("send", { path: "orders" }, { messages: [{ body: `for ${id}` }] });
        await tail.printed(new RegExp(`for ${id}`));
        expect(await tail.end("SIGINT")).toBe(0);
      }
    }, 600_000);
  });
});
