/** The .NET clients of interop/dotnet, and the examples in C#. */

import assert from "node:assert/strict";
import { DOTNET_ENV, dotnetCommand, installDotnet, packageVersion } from "./dotnet.js";
import { run } from "./processes.js";
import { runScenarios } from "./programs.js";

/** What a client dials when it is told no port: the first for messages, the second for administration. */
const AZURE_PORTS = [5671, 443];
const SDK_PACKAGE = "Azure.Messaging.ServiceBus";

const projectOf = (folder) => `interop/dotnet/${folder}/${folder}.csproj`;

function client(id, name, folder, packageName) {
  const project = projectOf(folder);
  return {
    id,
    language: id,
    name,
    async install() {
      await installDotnet(project);
      return `\`${packageName}\` ${packageVersion(project, packageName)}`;
    },
    run(scenarios, { env, caFile }, record, { args = [] }) {
      const command = [...dotnetCommand(project), ...args, ...scenarios.map((scenario) => scenario.id)];
      return runScenarios(command, { ...DOTNET_ENV, ...env, SSL_CERT_FILE: caFile }, record);
    },
  };
}

const current = client("dotnet", ".NET", "Sdk", SDK_PACKAGE);

export const dotnet = {
  ...current,
  async install() {
    await installDotnet(projectOf("Hello"));
    // Only so that it is held to the compiler and the formatter, as all C# here is.
    await installDotnet("bench/dotnet/Bench.csproj");
    return current.install();
  },
  rounds: [
    {
      name: "emulator flag",
      args: ["emulator"],
      hello: { file: "dotnet/Hello/Program.cs", command: dotnetCommand(projectOf("Hello")) },
    },
    { name: "TLS", args: ["tls"], fixedPorts: AZURE_PORTS },
    { name: "WebSockets", args: ["websockets"] },
    { name: "token credential", args: ["token"] },
    { name: "scale unit", args: ["emulator"], isUnit: true },
  ],
};

export const dotnet717 = {
  ...client("dotnet-7.17", ".NET 7.17", "Sdk717", SDK_PACKAGE),
  rounds: [{ args: ["tls"], fixedPorts: AZURE_PORTS }],
};

const BASIC_SCENARIOS = [
  ...["send-and-complete", "receive-and-delete", "abandon", "dead-letter", "properties", "lock-expiry", "topics"],
  ...["session-by-id", "local-transaction", "missing-entity", "wrong-key", "tls", "streaming"],
];

export const legacy = {
  ...client("dotnet-legacy", ".NET, retired", "Legacy", "Microsoft.Azure.ServiceBus"),
  rounds: [{ fixedPorts: AZURE_PORTS }],
  basicScenarios: [
    ...BASIC_SCENARIOS,
    ...["defer", "peek", "lock-renewal", "scheduling", "rules-over-amqp", "session-state"],
    ...["cross-entity-transaction", "administration", "websockets"],
  ],
};

export const lite = {
  ...client("amqpnetlite", "AMQPNetLite", "Lite", "AMQPNetLite"),
  rounds: [{}],
  basicScenarios: BASIC_SCENARIOS,
};

/** It is told nothing, and finds the server where `npm start` puts it. */
export const example = {
  id: "dotnet-example",
  name: "examples/dotnet",
  fixedPorts: [5672],
  install: () => installDotnet("examples/dotnet/Example.csproj"),
  async run(_server, record) {
    const printed = await run(["dotnet", "run", "--project", "examples/dotnet"], { env: DOTNET_ENV });
    assert.equal(printed, "Received: Hello from Busway");
    record("sends and receives", null);
  },
};

const XUNIT_PROJECT = "examples/testing/xunit/OrderTests.csproj";

/** It runs as a user would run it, on the server that `busway run` starts. */
export const xunitExample = {
  id: "xunit-example",
  name: "examples/testing/xunit",
  fixedPorts: [],
  install: () => installDotnet(XUNIT_PROJECT),
  async run(_server, record) {
    const busway = [process.execPath, "dist/bundle/busway.js", "run", "--config", "examples/testing/Config.json"];
    const printed = await run([...busway, "--", "dotnet", "test", XUNIT_PROJECT, "--no-build"], { env: DOTNET_ENV });
    assert.match(printed, /Failed: +0, Passed: +3,/);
    record("passes in parallel", null);
  },
};
