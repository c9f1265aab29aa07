import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { createInterface } from "node:readline";
import { expect, onTestFinished, test } from "vitest";
import { DOTNET_ENV, dotnetCommand, installDotnet } from "../../../interop/runner/dotnet.js";
import { NotInstalled } from "../../../interop/runner/install.js";
import { useGateway } from "../../gateway/amqp/support/gateway.ts";

const PROJECT = "interop/dotnet/Restart/Restart.csproj";
const gateway = useGateway();

test("a .NET settlement that crosses the close of its link is made through the next connection", async ({ skip }) => {
  await installDotnet(PROJECT, { format: false }).catch((error) => {
    if (error instanceof NotInstalled) skip(error.message);
    throw error;
  });
  const queue = await gateway.queue();
  const filler = await gateway.connect();
  await filler.send(queue, "x");
  filler.wire.socket.destroy();

  const paths: { client: Socket; server: Socket }[] = [];
  const network = createServer({ allowHalfOpen: true }, (client) => {
    const server = connect({ port: gateway.port, host: "127.0.0.1", allowHalfOpen: true });
    for (const socket of [client, server]) socket.on("error", () => socket.destroy());
    client.pipe(server).pipe(client);
    paths.push({ client, server });
  });
  await once(network.listen(0, "127.0.0.1"), "listening");
  const endpoint = `Endpoint=sb://127.0.0.1:${(network.address() as AddressInfo).port};UseDevelopmentEmulator=true`;
  const [program, ...args] = dotnetCommand(PROJECT);
  args.push(
    `${endpoint};SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=SAS_KEY_VALUE`,
    queue,
    "settle-when-told",
  );
  const child = spawn(program!, args, { env: { ...process.env, ...DOTNET_ENV }, stdio: ["pipe", "pipe", "inherit"] });
  onTestFinished(() => {
    child.kill("SIGKILL");
    for (const { client, server } of paths) for (const socket of [client, server]) socket.destroy();
    network.close();
  });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  expect(JSON.parse((await lines.next()).value).what).toBe("received");

  // All that the gateway says from here on is still on its way when the client settles.
  const { client, server } = paths[0]!;
  server.unpipe(client);
  const ticking = setInterval(() => gateway.skip(100), 5);
  await gateway.front.sendClientsAway(10_000).finally(() => clearInterval(ticking));
  const settling = once(client, "data");
  child.stdin.write("\n");
  await settling;
  server.pipe(client);

  const errors: unknown[] = [];
  for await (const line of lines) if (JSON.parse(line).what === "error") errors.push(line);
  expect(errors).toEqual([]);
  expect(paths).toHaveLength(2);
  const checker = await gateway.connect();
  expect(await checker.contents(queue)).toEqual([]);
  checker.wire.socket.destroy();
});
