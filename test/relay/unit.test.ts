import { randomBytes } from "node:crypto";
import { expect, onTestFinished, test } from "vitest";
import { describeWithPostgres, usePostgres } from "../support/postgres.ts";
import { Program, runBusway, ServerProcess } from "../support/server.ts";
import { PATIENTLY, Peer, RelayClients } from "./support/clients.ts";

describeWithPostgres("relays on PostgreSQL", () => {
  const postgres = usePostgres();

  test("bytes flow through the sender's gateway alone, so a channel outlives the listener's owner", async () => {
    const unit = ["--dev", "--host", "127.0.0.1", "--role", "gateway", "--store", await postgres().createDatabase()];
    const processes = await Promise.all([ServerProcess.start(unit), ServerProcess.start(unit)]);
    const [owner, other] = processes.map(({ port }) => new RelayClients(port)) as [RelayClients, RelayClients];
    const control = await owner.listen("echo");

    // Requests cross between the gateways, as soon as those have found each other.
    const body = randomBytes(50_000);
    const echoOnce = async () => control.respond((await control.nextJson()).request, await control.next());
    void echoOnce();
    const echoed = async () => (await other.fetch("/echo", { method: "POST", body })).bytes.equals(body);
    await expect.poll(echoed, PATIENTLY).toBe(true);

    const sender = other.dial("echo");
    const { address } = (await control.nextJson()).accept;
    expect(address.split("?")[0]).toBe(other.url("echo"));
    expect((await new Peer(address.replace(`:${other.port}`, `:${owner.port}`)).answer).status).toBe(403);
    const accepted = await new Peer(address).opened();
    await sender.opened();

    await processes[0].kill();
    expect((await control.closed).code).toBe(1006);
    sender.socket.send("there");
    accepted.socket.send("back");
    expect([String(await accepted.next()), String(await sender.next())]).toEqual(["there", "back"]);

    // The dead listener's record has not lapsed yet, and no sender is lost to it.
    const reconnected = await other.listen("echo");
    for (let count = 0; count < 8; count++) await other.join(reconnected, "echo");
  });

  test("psql works through a tunnel, and again after the server was killed and started anew", async () => {
    const server = await ServerProcess.start();
    const database = new URL(await postgres().createDatabase());
    const tunnel = async (...args: string[]) => {
      const program = new Program(["tunnel", ...args, "--json", "--connection-string", server.connectionString]);
      onTestFinished(() => void program.end("SIGKILL"));
      await program.printed(/\n/);
      return JSON.parse(program.stdout);
    };
    const [, opened] = await Promise.all([tunnel("expose", "db", database.host), tunnel("open", "db", "0")]);
    database.port = opened.port;
    const psql = (sql: string) => runBusway([database.href, "-XAtc", sql], { command: ["psql"] });

    const rows = await psql("SELECT n FROM generate_series(1, 100000) AS n");
    expect(rows.stdout === `${Array.from({ length: 100_000 }, (_, index) => index + 1).join("\n")}\n`).toBe(true);
    await server.restart();
    expect(await psql("SELECT 6 * 7")).toMatchObject({ code: 0, stdout: "42\n" });
  });
});
