import { expect, onTestFinished, test } from "vitest";
import { silentLogger } from "../../src/base/logger.ts";
import { exitTimingOf } from "../../src/server/client-exit.ts";
import type { ServerOptions } from "../../src/server/options.ts";
import { PATIENTLY, Peer, RelayClients } from "../relay/support/clients.ts";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { startSecuredServer } from "../support/secured-server.ts";

test("only a gateway of a unit waits before it stops, unless an embedded server is told to", () => {
  const common = { host: "", ports: [], logger: silentLogger, development: "on" } as const;
  const unit = { kind: "postgres", url: "", messaging: new Map() } as const;
  const timingOf = (options: Partial<ServerOptions>) =>
    Object.values(exitTimingOf({ ...common, storage: { kind: "memory" }, ...options }));
  expect(timingOf({})).toEqual([0, 0]);
  expect(timingOf({ stopNoticeMs: 5 })).toEqual([5, 0]);
  expect(timingOf({ storage: unit })).toEqual([3_000, 10_000]);
  expect(timingOf({ storage: unit, role: "broker" })).toEqual([0, 0]);
});

describeWithPostgres("a gateway that stops", () => {
  const postgres = usePostgres({ fsync: "off" });

  async function startTwo(stopNoticeMs: number) {
    const storage = { kind: "postgres", url: await postgres().createDatabase(), messaging: new Map() } as const;
    const start = async (options: Partial<ServerOptions>) => {
      const node = await startSecuredServer({ storage, development: "on", rootKey: undefined, ...options });
      onTestFinished(() => node.stop());
      return Object.assign(new RelayClients(node.port), { server: node });
    };
    const staying = await start({ stopGraceMs: 0 });
    const leaving = await start({ role: "gateway", stopNoticeMs, stopGraceMs: 60_000 });
    await expect.poll(() => [staying, leaving].map(({ server }) => server.node.peers.nodes().length)).toEqual([2, 2]);
    return { staying, leaving };
  }

  test("turns unhealthy first, serves on without keeping connections alive, and then ends long polls", async () => {
    const { leaving } = await startTwo(2_000);
    await leaving.server.catalog.entities.create("default", "queue", "empty", {});
    const ask = (path: string, method = "GET") =>
      leaving.fetch(path, { method, headers: { Authorization: leaving.token(), Connection: "keep-alive" } });
    expect(await ask("/health")).toMatchObject({ status: 200, headers: { connection: "keep-alive" } });

    const stopped = leaving.server.stop();
    const poll = ask("/empty/messages/head?timeout=900", "POST");
    const answers = await Promise.all([ask("/health"), ask("/$live")]);
    expect(answers).toMatchObject([{ status: 503 }, { status: 200, headers: { connection: "close" } }]);
    expect((await poll).status).toBe(204);
    await stopped;
    await expect(ask("/$live")).rejects.toMatchObject({ code: "ECONNREFUSED" });
  });

  test("lets relayed requests and channels finish, and senders wait for the listener that it sends away", async () => {
    const { staying, leaving } = await startTwo(0);
    const control = await leaving.listen("echo");
    const { sender, accepted } = await leaving.join(control, "echo");
    const meeting = leaving.dial("echo");
    const { accept } = await control.nextJson();
    const underWay = leaving.fetch("/echo");
    const { request } = await control.nextJson();

    const stopped = leaving.server.stop();
    await expect.poll(async () => (await leaving.fetch("/health")).status, PATIENTLY).toBe(503);
    const met = await new Peer(accept.address).opened();
    await meeting.opened();
    control.respond(request, "under way");
    expect((await underWay).text).toBe("under way");
    expect((await control.closed).code).toBe(1001);

    const between = staying.fetch("/echo");
    sender.socket.send("still open");
    expect(String(await accepted.next())).toBe("still open");
    const moved = await staying.listen("echo");
    moved.respond((await moved.nextJson()).request, "moved");
    expect((await between).text).toBe("moved");
    for (const { socket } of [sender, accepted, meeting, met]) socket.close();
    await stopped;
  });
});
