/** The official .NET SDK, with batches and a prefetching processor: which of it and the server is the limit. */

import { createInterface } from "node:readline";
import { DOTNET_ENV, dotnetCommand, installDotnet } from "../../interop/runner/dotnet.js";
import { alternate, spread, table, withServers } from "../report.js";
import { queuesNamed, startEmbedded } from "../servers/busway.js";
import { cpuMicros, launch, stop } from "../servers/processes.js";

const PROJECT = "bench/dotnet/Bench.csproj";
const QUEUE = "orders";

export async function dotnet({ rounds, messages = 100_000 }) {
  await installDotnet(PROJECT);
  await withServers([() => startEmbedded(queuesNamed([QUEUE]))], async (server) => {
    const [program, ...parameters] = dotnetCommand(PROJECT);
    const options = { stdio: "pipe", env: { ...process.env, ...DOTNET_ENV } };
    const client = launch(program, [...parameters, server.connectionString, QUEUE], options);
    const lines = createInterface(client.stdout)[Symbol.asyncIterator]();
    const usedMicros = () => [cpuMicros(client.pid), server.cpuMicros().server];
    const [runs] = await alternate([client], rounds, async () => {
      const before = usedMicros();
      client.stdin.write(`${messages}\n`);
      const { value: elapsedMs, done } = await lines.next();
      if (done) throw new Error(`The client failed:\n${client.log}`);
      const [ofClient, ofServer] = usedMicros().map((micros, part) => (micros - before[part]) / messages);
      return {
        "Messages a second": (1_000 * messages) / Number(elapsedMs),
        "Client's CPU µs a message": ofClient,
        "Server's": ofServer,
        "Server to client": ofServer / ofClient,
      };
    });
    await stop(client);
    const cells = Object.keys(runs[0]).map((column) => [column, spread(runs.map((run) => run[column]))]);
    table("The .NET SDK", [Object.fromEntries(cells)]);
  });
}
