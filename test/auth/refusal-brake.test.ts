import { once } from "node:events";
import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { BRAKE, RefusalBrake } from "../../src/auth/refusal-brake.ts";
import { silentLogger } from "../../src/base/logger.ts";
import { plaintextConnectionString } from "../../src/server/connection-string.ts";
import { ManualRuntime } from "../cluster/manual-runtime.ts";
import { connect } from "../server/clients.ts";
import { ROOT_KEY, ROOT_KEY_NAME, type SecuredServer, sign, startSecuredServer } from "../support/secured-server.ts";
import { ServerProcess } from "../support/server.ts";
import { AmqpClient, httpStatus, upgradeStatus } from "./clients.ts";

describe("the brake", () => {
  function setUp() {
    const runtime = new ManualRuntime();
    const after = vi.spyOn(runtime.steadyClock, "after");
    const warn = vi.fn();
    const brake = new RefusalBrake(runtime.steadyClock, { ...silentLogger, warn });
    /** How long one more refusal is held. */
    const refuse = (client: string) => {
      after.mockClear();
      void brake.hold(client);
      return after.mock.lastCall?.[0] ?? 0;
    };
    return { runtime, warn, refuse };
  }

  test("holds a client's refusals ever longer, says so once, and forgets it after a quiet minute", () => {
    const { runtime, warn, refuse } = setUp();
    expect(Array.from({ length: 10 }, () => refuse("a"))).toEqual([0, 0, 0, 0, 0, 125, 250, 500, 1000, 1000]);
    expect(refuse("b")).toBe(0);
    expect(warn.mock.calls).toEqual([[{ client: "a" }, expect.stringContaining("slowed")]]);
    runtime.advance(59_999);
    expect(refuse("a")).toBe(1000);
    runtime.advance(60_000);
    expect(refuse("a")).toBe(0);
  });

  test("many addresses neither free a known client nor get prompt answers once there is no room for them", () => {
    const { runtime, refuse } = setUp();
    for (let count = 0; count < 10; count++) refuse("known");
    for (let number = 1; number < BRAKE.clients; number++) refuse(`address-${number}`);
    expect([refuse("one more"), refuse("known"), refuse("address-1")]).toEqual([1000, 1000, 0]);
    runtime.advance(BRAKE.memoryMs);
    expect(refuse("one more")).toBe(0);
  });

  test("only so many refusals wait at once", async () => {
    const { runtime, refuse } = setUp();
    for (let count = 0; count < 10 * BRAKE.heldRefusals; count++) refuse("a");
    expect(runtime.pendingTimers).toBe(BRAKE.heldRefusals);
    runtime.advance(BRAKE.longestHoldMs);
    await expect.poll(() => refuse("a")).toBe(1000);
  });
});

describe("on every front", () => {
  let server: SecuredServer;
  beforeAll(async () => {
    server = await startSecuredServer();
    await server.catalog.entities.create("default", "queue", "q");
    await server.catalog.entities.create("default", "relay", "hc");
    await server.catalog.entities.create("default", "relay", "open", { requiresClientAuthorization: false });
  });
  afterAll(() => server.stop());

  /** Every refusal waits until the test lets it go. */
  function holdRefusals() {
    let release = () => {};
    const released = new Promise<void>((resolve) => (release = resolve));
    const hold = vi.spyOn(RefusalBrake.prototype, "hold").mockReturnValue(released);
    onTestFinished(() => hold.mockRestore());
    return { hold, release };
  }

  type Credential = { key: string; keyName: string };
  const http = (method: string, path: string, header = "Authorization") => {
    return async (credential: Credential) =>
      (await httpStatus(server.port, method, path, { [header]: sign(credential) })) !== 401;
  };
  const webSocket = (action: string) => {
    return async (credential: Credential) => {
      const headers = { ServiceBusAuthorization: sign(credential) };
      return (await upgradeStatus(server.port, `/$hc/hc?sb-hc-action=${action}`, headers)) !== 401;
    };
  };

  /** Each says whether it was let in. */
  const FRONTS: Record<string, (credential: Credential) => Promise<boolean>> = {
    "SASL PLAIN": ({ key, keyName }) => {
      const { connection } = new AmqpClient(server.port, { username: keyName, password: key });
      const opened = once(connection, "connection_open").then(() => true);
      return Promise.race([opened, once(connection, "connection_error").then(() => false)]);
    },
    "$cbs, by the SDK": async ({ key, keyName }) => {
      const connectionString = plaintextConnectionString(`127.0.0.1:${server.port}`, key, keyName);
      const sent = connect(connectionString).client.createSender("q").sendMessages({ body: 1 });
      return sent.then(
        () => true,
        (error) => (error.code === "UnauthorizedAccess" ? false : Promise.reject(error)),
      );
    },
    "$cbs over a WebSocket": async (credential) =>
      (await new AmqpClient(server.port, { webSocketHeaders: {} }).putToken(sign(credential), "q")) === 202,
    "messages over HTTP": http("POST", "/q/messages"),
    "Atom, for a queue": http("GET", "/q?api-version=2021-05"),
    "Atom, for a name that is free": http("GET", "/free?api-version=2021-05"),
    "the operations API, which the console calls": http("GET", "/$api/entities"),
    metrics: http("GET", "/metrics"),
    "a relay's sender over HTTP": http("GET", "/hc/page", "ServiceBusAuthorization"),
    "a relay's sender": webSocket("connect"),
    "a relay's listener": webSocket("listen"),
  };

  describe.each([
    ["a wrong key", { key: "wrong", keyName: ROOT_KEY_NAME }],
    ["a namespace that is gone", { key: ROOT_KEY, keyName: `${ROOT_KEY_NAME}@gone` }],
  ])("%s waits, while the right key from the same address does not", (_, wrong) => {
    test.each(Object.entries(FRONTS))("%s", async (_, isAdmitted) => {
      const { hold, release } = holdRefusals();
      const answered = vi.fn();
      const refusal = isAdmitted(wrong).then(answered);
      await expect.poll(() => hold.mock.calls).toHaveLength(1);
      expect(await isAdmitted({ key: ROOT_KEY, keyName: ROOT_KEY_NAME })).toBe(true);
      expect(answered).not.toHaveBeenCalled();
      release();
      await refusal;
      expect([answered.mock.calls, hold.mock.calls]).toEqual([[[false]], [["127.0.0.1"]]]);
    });
  });

  test("a relayed service's own token, and a right token that lacks a right, are no failures", async () => {
    const { hold } = holdRefusals();
    const headers = { Authorization: "Bearer of-the-service" };
    expect(await httpStatus(server.port, "GET", "/open?api-version=2021-05", headers)).toBe(404);
    await server.catalog.namespaces.putAuthorizationRule("default", {
      keyName: "s",
      rights: ["Send"],
      primaryKey: "k",
    });
    expect(await FRONTS["Atom, for a queue"]!({ keyName: "s", key: "k" })).toBe(false);
    expect(hold).not.toHaveBeenCalled();
  });
});

test("a real server counts failures across its fronts, says whom it slows, and still serves that address", async () => {
  const server = await ServerProcess.start(["--in-memory", "--root-key", ROOT_KEY]);
  const wrong = server.connectionString.replace(ROOT_KEY, "wrong");
  const admin = new ServiceBusAdministrationClient(wrong);
  await Promise.all(Array.from({ length: 8 }, () => expect(admin.getQueue("q")).rejects.toThrow("signature")));

  const client = new ServiceBusClient(wrong, { retryOptions: { maxRetries: 0 } });
  onTestFinished(() => client.close());
  const startMs = performance.now();
  await expect(client.createSender("q").sendMessages({ body: 1 })).rejects.toThrow("signature");
  expect(performance.now() - startMs).toBeGreaterThan(BRAKE.longestHoldMs - 1);
  expect(server.program.stderr.match(/"client":"(127\.0\.0\.1|::1)".*slowed/g)).toHaveLength(1);

  const right = connect(server.connectionString);
  await right.admin.createQueue("q");
  await right.client.createSender("q").sendMessages({ body: 1 });
});
