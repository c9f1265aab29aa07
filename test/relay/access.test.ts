import { expect, test } from "vitest";
import type { Right } from "../../src/model/authorization-rule.ts";
import { generateKey } from "../../src/model/keys.ts";
import { SystemRuntime } from "../../src/server/system-runtime.ts";
import { withoutBrake } from "../auth/without-brake.ts";
import { startGateway } from "./support/gateway.ts";

withoutBrake();

function rule(keyName: string, ...rights: Right[]) {
  const { random } = new SystemRuntime();
  return { keyName, primaryKey: generateKey(random), secondaryKey: generateKey(random), rights };
}

const listenRule = rule("listen", "Listen");
const sendRule = rule("send", "Send");
const keyOf = ({ keyName, primaryKey }: typeof sendRule) => ({ keyName, key: primaryKey });

async function withOwnKeys() {
  const gateway = await startGateway();
  await gateway.create("own", { authorizationRules: [listenRule, sendRule] });
  const control = await gateway.listen("own", gateway.token("own", keyOf(listenRule)));
  // The Java sender signs the bare host, even with a relay's own key.
  return { gateway, control, ...(await gateway.join(control, "own", gateway.token("", keyOf(sendRule)))) };
}

test("a token that is not valid gets 401, and one that does not reach gets 403, on every route", async () => {
  const gateway = await startGateway();
  const elsewhere = rule("elsewhere", "Send", "Listen");
  await gateway.create("own", { authorizationRules: [listenRule, sendRule] });
  await gateway.create("other", { authorizationRules: [elsewhere] });
  const statuses = async (token: string | null) => {
    const headers = token === null ? {} : { ServiceBusAuthorization: token };
    // Past the memory of the last refusal, which would hold this one back.
    gateway.skip(3_000);
    return {
      connect: (await gateway.dial("own", token).answer).status,
      http: (await gateway.fetch("/own", { headers })).status,
      listen: (await gateway.dial("own?sb-hc-action=listen", token).answer).status,
    };
  };
  const all = (status: number) => ({ connect: status, http: status, listen: status });

  expect(await statuses(null)).toEqual(all(401));
  expect(await statuses("SharedAccessSignature sr=x")).toEqual(all(401));
  expect(await statuses(gateway.token("own", { key: "wrong" }))).toEqual(all(401));
  expect(await statuses(gateway.token("own", { expiresAtMs: Date.now() - 1_000 }))).toEqual(all(401));
  expect(await statuses(gateway.token("own", keyOf(elsewhere)))).toEqual(all(401));
  expect(await statuses(gateway.token("other"))).toEqual(all(403));
  expect(await statuses(gateway.token("own", keyOf(sendRule)))).toEqual({ ...all(404), listen: 403 });
  expect(await statuses(gateway.token("own", keyOf(listenRule)))).toEqual({ ...all(403), listen: 101 });
});

test("refusals carry the wording that clients look for, and a tracking id", async () => {
  const gateway = await startGateway();
  await gateway.create("quiet");
  expect(await gateway.dial("missing").answer).toEqual({
    status: 404,
    reason: expect.stringMatching(
      /^Endpoint does not exist: 'missing'\. TrackingId:[\w-]{36}, SystemTracker:.+, Timestamp:/,
    ),
  });
  expect((await gateway.dial("quiet").answer).reason).toContain("There are no listeners connected for the endpoint.");
  expect((await gateway.dial("quiet", gateway.token("", { key: "wrong" })).answer).reason).toContain(
    "token has an invalid signature",
  );
  expect((await gateway.dial("quiet?sb-hc-action=dance").answer).status).toBe(400);
  for (const path of ["/quiet", "/missing"]) {
    const { status, text, headers } = await gateway.fetch(path);
    expect([status, JSON.parse(text).error.code, headers.via]).toEqual([404, "EndpointNotFound", undefined]);
  }
});

test("a refused listener creates nothing", async () => {
  const gateway = await startGateway();
  await gateway.catalog.namespaces.putAuthorizationRule("default", sendRule);
  expect((await gateway.dial("a?sb-hc-action=listen", null).answer).status).toBe(401);
  expect((await gateway.dial("b?sb-hc-action=listen", gateway.token("", keyOf(sendRule))).answer).status).toBe(403);
  expect([await gateway.exists("a"), await gateway.exists("b")]).toEqual([false, false]);
});

test("relays of one name in two namespaces have nothing to do with each other", async () => {
  const gateway = await startGateway();
  await gateway.catalog.namespaces.create("tenant");
  const tenantToken = gateway.token("", { keyName: "RootManageSharedAccessKey@tenant" });
  const control = await gateway.listen("echo", tenantToken);
  expect((await gateway.dial("echo").answer).status).toBe(404);
  await gateway.join(control, "echo", tenantToken);

  control.sendJson({ renewToken: { token: gateway.token() } });
  expect((await control.closed).code).toBe(1008);
});

test("a web page of another site cannot use the development key", async () => {
  const gateway = await startGateway();
  await gateway.listen("echo");
  for (const target of ["echo", "echo?sb-hc-action=listen"]) {
    expect((await gateway.dial(target, gateway.token(), { origin: "https://example.com" }).answer).status).toBe(401);
  }
});

test("an anonymous relay admits any sender, no anonymous listener, and ends its channels when that changes", async () => {
  const gateway = await startGateway();
  await gateway.create("open", { requiresClientAuthorization: false });
  expect((await gateway.dial("open?sb-hc-action=listen", null).answer).status).toBe(401);
  const { sender } = await gateway.join(await gateway.listen("open"), "open", null);
  await gateway.catalog.entities.update("default", "relay", "open", () => ({ requiresClientAuthorization: true }));
  expect((await sender.closed).code).toBe(1008);
});

test("a relay that accepts one kind of sender keeps the other from its listener", async () => {
  const gateway = await startGateway();
  await gateway.create("sockets", { accepts: "websocket" });
  await gateway.create("pages", { accepts: "http" });
  expect((await gateway.fetch("/sockets")).status).toBe(400);
  expect((await gateway.dial("pages").answer).status).toBe(400);
});

test("revoking a key ends what was opened with it, and nothing else", async () => {
  const { gateway, control, sender, accepted } = await withOwnKeys();
  const keep = (...authorizationRules: (typeof sendRule)[]) =>
    gateway.catalog.entities.update("default", "relay", "own", () => ({ authorizationRules }));
  await keep(listenRule);
  expect([(await sender.closed).code, (await accepted.closed).code]).toEqual([1008, 1008]);
  await control.flushed();
  await keep();
  expect((await control.closed).code).toBe(1008);
});

test("deleting a relay ends its listeners, channels and requests", async () => {
  const { gateway, control, sender } = await withOwnKeys();
  const answer = gateway.fetch("/own");
  await control.nextJson();
  await gateway.catalog.entities.delete("default", "own");
  expect(await control.closed).toEqual({ code: 1001, reason: "The relay was deleted." });
  expect((await sender.closed).code).toBe(1001);
  expect([404, 502]).toContain((await answer).status);
});

test("a listener has five minutes past expiry to renew, and expiry spares its channels", async () => {
  const gateway = await startGateway();
  const soon = { expiresAtMs: Date.now() + 60_000 };
  const [renewing, lapsing] = [
    await gateway.listen("a", gateway.token("a", soon)),
    await gateway.listen("b", gateway.token("b", soon)),
  ];
  const { sender, accepted } = await gateway.join(lapsing, "b", gateway.token("b", soon));
  gateway.skip(300_000);
  renewing.sendJson({ renewToken: { token: gateway.token("a") } });
  await Promise.all([renewing.flushed(), lapsing.flushed()]);

  gateway.skip(61_000);
  expect(await lapsing.closed).toEqual({ code: 1008, reason: "The token has expired." });
  await renewing.flushed();
  sender.socket.send("spared");
  expect(String(await accepted.next())).toBe("spared");
});

test("a renewal that holds no valid token closes the control channel with 1008", async () => {
  const gateway = await startGateway();
  const control = await gateway.listen("echo");
  control.sendJson({ renewToken: { token: "com.microsoft.azure.relay.SecurityToken@1b6d3586" } });
  expect((await control.closed).code).toBe(1008);
});
