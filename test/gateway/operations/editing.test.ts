import { once } from "node:events";
import { describe, expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { encode } from "../../../src/amqp/codec/encode.ts";
import {
  array,
  described,
  double,
  int,
  long,
  symbol,
  timestamp,
  uint,
  uuidFromText,
} from "../../../src/amqp/codec/values.ts";
import { tokenFor } from "../../../src/auth/client-token.ts";
import { parseConnectionString } from "../../../src/auth/connection-string.ts";
import { readBody, readBodyValues } from "../../../src/message/body.ts";
import { uniqueName } from "../../support/bus.ts";
import { runBusway } from "../../support/server.ts";
import { finish, useNamespace } from "./api.ts";

const { server, namespace, api } = useNamespace();
const busway = (...args: string[]) =>
  runBusway(args, { env: { BUSWAY_CONNECTION_STRING: namespace.connectionString } });
const STALE = { status: 412, code: "preconditionFailed" };

async function create(kind: "queue" | "topic" = "queue") {
  return (await api.call("createEntity", { path: uniqueName(kind) }, { kind })).path;
}

async function winners(writes: Promise<unknown>[]) {
  const outcomes = await Promise.allSettled(writes);
  for (const outcome of outcomes) if (outcome.status === "rejected") expect(outcome.reason).toMatchObject(STALE);
  return outcomes.flatMap((outcome) => (outcome.status === "fulfilled" ? [outcome.value] : []));
}

describe("conditional writes", () => {
  test.each(["namespace", "queue"])("of a %s's key neither replace nor bring back", async (holder) => {
    const at = { path: holder === "queue" ? await create() : undefined, name: uniqueName("key") };
    const stored = async () =>
      (await api.call("listKeys", { path: at.path })).items.find(({ name }) => name === at.name);
    const put = (ifRevision: string | undefined, right: "Send" | "Listen" | "Manage") =>
      api.call("putKey", { ...at, ifRevision }, { rights: [right] });
    expect(await winners([put("none", "Send"), put("none", "Listen"), put("none", "Manage")])).toEqual([
      await stored(),
    ]);

    const { revision } = (await stored())!;
    const rotate = () => api.call("rotateKey", { ...at, ifRevision: revision }, { secret: "primary" });
    expect(await winners([rotate(), rotate()])).toEqual([await stored()]);
    await expect(put(revision, "Manage")).rejects.toThrow("has been changed since it was read");
    await expect(api.call("deleteKey", { ...at, ifRevision: revision })).rejects.toMatchObject(STALE);

    const last = (await stored())!.revision;
    await api.call("deleteKey", { ...at, ifRevision: last });
    await expect(put(last, "Manage")).rejects.toThrow("has been deleted since it was read");
    expect(await stored()).toBeUndefined();
  });

  test("replacing a secret undoes no change of rights, and no deletion, made at the same moment", async () => {
    const at = { path: await create(), name: "web" };
    const rotate = () => api.call("rotateKey", at, { secret: "both" }).catch(() => {});
    await api.call("putKey", at, { rights: ["Manage"] });
    await Promise.all([rotate(), api.call("putKey", at, { rights: ["Send"] }), rotate(), rotate()]);
    expect((await api.call("listKeys", { path: at.path })).items).toMatchObject([{ rights: ["Send"] }]);
    await Promise.all([rotate(), api.call("deleteKey", at), rotate(), rotate()]);
    expect((await api.call("listKeys", { path: at.path })).items).toEqual([]);
  });

  test("of rules and settings let one of several writers win", async () => {
    const path = `${await create("topic")}/Subscriptions/audit`;
    const { revision } = await api.call("createEntity", { path }, { kind: "subscription" });
    const put = (ifRevision: string | undefined, expression: string) =>
      api.call("putRule", { path, name: "large", ifRevision }, { filter: { kind: "sql", expression } });
    const stored = async () => (await api.call("listRules", { path })).items[1];
    await Promise.all([put(undefined, "n = 1"), put(undefined, "n = 2")]);
    await expect(put("none", "n = 3")).rejects.toThrow("The rule 'large' already exists");
    const seen = (await stored()).revision;
    expect(await winners([put(seen, "n = 4"), put(seen, "n = 5")])).toEqual([await stored()]);
    await expect(api.call("deleteRule", { path, name: "large", ifRevision: seen })).rejects.toMatchObject(STALE);

    const update = (maxDeliveryCount: number) =>
      api.call("updateEntity", { path, ifRevision: revision }, { settings: { maxDeliveryCount } });
    expect(await winners([update(3), update(4), update(5)])).toHaveLength(1);
    await expect(api.call("deleteEntity", { path, ifRevision: revision })).rejects.toMatchObject(STALE);
  });

  test("are on the command line", async () => {
    const queue = await create();
    await api.call("putKey", { path: queue, name: "web" }, { rights: ["Send"] });
    const [taken, narrowed, stale, tooLong, tooFew] = await Promise.all([
      busway("key", "create", "web", "--entity", queue, "--rights", "Manage"),
      busway("key", "update", "web", "--entity", queue, "--rights", "Listen"),
      busway("queue", "update", queue, "--ttl", "1h", "--if-revision", "0"),
      busway("queue", "update", queue, "--lock-duration", "6m"),
      busway("queue", "update", queue, "--max-size-mb", "0"),
    ]);
    expect([taken.code, narrowed.code, stale.code]).toEqual([1, 0, 1]);
    expect(stale.stderr).toContain("has been changed since it was read");
    expect(tooLong.stderr).toBe("error: --lock-duration must be from 5 seconds to 5 minutes.\n");
    expect(tooFew.stderr).toContain("It must be a whole number from 1 to 81920.");
    expect((await api.call("listKeys", { path: queue })).items).toMatchObject([{ rights: ["Listen"] }]);
  });
});

test("a name is taken as it is written, or refused", async () => {
  const [jobs, topic] = [uniqueName("jobs"), await create("topic")];
  for (const path of [
    `${jobs}?v2`,
    `${jobs}#2`,
    `${jobs}%41`,
    `${jobs}//a`,
    `${jobs}/$management`,
    `sb://host/${jobs}`,
  ]) {
    await expect(api.call("createEntity", { path }, { kind: "queue" }), path).rejects.toThrow("is not a valid");
  }
  const audit = { path: `${topic}/Subscriptions/audit?v2` };
  await expect(api.call("createEntity", audit, { kind: "subscription" })).rejects.toThrow("is not a valid");
  expect((await busway("queue", "create", `${jobs}?v2`)).code).toBe(1);
  expect((await api.call("listEntities", { contains: jobs })).items).toEqual([]);

  await api.call("createEntity", { path: jobs }, { kind: "queue" });
  await expect(api.call("deleteEntity", { path: `${jobs}?v2` })).rejects.toThrow("is not a valid name");
  expect((await busway("queue", "delete", `${jobs}#2`, "--yes")).code).toBe(1);
  const forwarding = api.call("updateEntity", { path: await create() }, { settings: { forwardTo: `${jobs}?v2` } });
  await expect(forwarding).rejects.toMatchObject({ setting: { name: "forwardTo" } });
  await api.call("getEntity", { path: jobs });
});

test("a dynamic relay that was given a setting or a key outlasts its listener", async () => {
  const names = [uniqueName("set"), uniqueName("keyed"), uniqueName("left")];
  const listeners = names.map((name) => {
    const token = encodeURIComponent(tokenFor(parseConnectionString(namespace.connectionString), name, Date.now())!);
    const listener = new WebSocket(
      `ws://localhost:${server.port}/$hc/${name}?sb-hc-action=listen&sb-hc-token=${token}`,
    );
    onTestFinished(() => listener.terminate());
    return listener;
  });
  await Promise.all(listeners.map((listener) => once(listener, "open")));
  await api.call("updateEntity", { path: names[0] }, { settings: { userMetadata: "mine" } });
  await api.call("putKey", { path: names[1], name: "web" }, { rights: ["Send"] });
  for (const listener of listeners) {
    listener.close();
    await once(listener, "close");
  }
  await expect
    .poll(async () => (await api.call("listEntities", { kind: "relay" })).items)
    .toMatchObject([names[1], names[0]].map((name) => ({ name, dynamic: false, listenerCount: 0 })));
});

describe("an edited AMQP body", () => {
  const [VALUE, SEQUENCE] = [0x77, 0x76];
  const GUID = "0f8fad5b-d9cb-469f-a165-70867728950e";
  const order = (count: number, at: number, ...more: unknown[]) => ({
    type: "map",
    entries: [
      [symbol("count"), uint(count)],
      [int(7), timestamp(at)],
      ["id", uuidFromText(GUID)],
      ["big", long(9007199254740993n)],
      ["sizes", array("double", [double(1), double(count)])],
      ...more,
    ],
  });

  async function edit(code: number, values: unknown[], change: (text: string) => string) {
    const path = await create();
    const bytes = Buffer.concat(values.map((value) => encode(described(code, value as never))));
    const body = readBody(bytes).bytes.toString();
    await api.call("send", { path }, { messages: [{ body, amqp: bytes.toString("base64") }] });
    await finish(api.stream("deadLetter", { path }, {}));
    await api.call("resubmitEdited", { path, sequenceNumber: "1" }, { message: { body: change(body) } });
    const { amqp, bodyKind } = await api.call("getMessage", { path, sequenceNumber: "2", exact: true });
    expect(bodyKind).toBe(code === VALUE ? "value" : "sequence");
    return readBodyValues(Buffer.from(amqp!, "base64"));
  }

  test("keeps its kind, and the type of each part", async () => {
    expect(await edit(VALUE, ["text"], () => "[1]")).toEqual(["[1]"]);
    expect(await edit(VALUE, [Buffer.from("bytes")], () => "more")).toEqual([Buffer.from("more")]);
    const change = (text: string) => text.replace(":3,", ":4,").replace("3]}", '4],"new":1.5}').replace("1970", "1971");
    expect(await edit(VALUE, [order(3, 0)], change)).toEqual([order(4, Date.UTC(1971, 0), ["new", double(1.5)])]);
    const sections = [[int(1), symbol("a")], [timestamp(0)]];
    expect(await edit(SEQUENCE, sections, (text) => text.replace("[1,", "[2,").replace("]", ",5]"))).toEqual([
      [int(2), symbol("a")],
      [timestamp(0), long(5)],
    ]);
  });

  test("is refused where it cannot keep them", async () => {
    await expect(edit(VALUE, [order(3, 0)], () => "{")).rejects.toThrow("must stay JSON");
    await expect(edit(VALUE, [timestamp(0)], () => '"order 7"')).rejects.toThrow("cannot be 'order 7'");
    await expect(edit(VALUE, [array("int", [int(1)])], () => '["a"]')).rejects.toThrow("array of int");
    await expect(edit(SEQUENCE, [[int(1)]], () => "1")).rejects.toThrow("must stay a JSON array");
  });
});
