import { existsSync, writeFileSync } from "node:fs";
import { networkInterfaces } from "node:os";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { OperationsClient } from "../../src/api/client.ts";
import { TOFU, TOFU_PROVIDERS } from "../support/conda-tools.ts";
import { Program, ROOT, runBusway, type ServerProcess, temporaryDirectory } from "../support/server.ts";

export async function namespacesOf(server: ServerProcess) {
  const { items } = await new OperationsClient({ baseUrl: server.url("") }).call("listNamespaces", {});
  return items.map(({ name }) => name);
}

/** A user's machine, with an empty home and none of the developer's own credentials. Made within a test. */
export class Workstation {
  readonly home = temporaryDirectory();
  readonly env: Record<string, string> = {
    HOME: this.home,
    PATH: process.env.PATH ?? "",
    AZURE_CORE_COLLECT_TELEMETRY: "false",
    CHECKPOINT_DISABLE: "1",
    TF_IN_AUTOMATION: "1",
  };

  constructor(private readonly connectionString: string) {
    if (Object.keys(networkInterfaces()).join() !== "lo") {
      throw new Error("These tests run only where there is no network but loopback. Use `npm run test:tools`.");
    }
  }

  write(name: string, content: string) {
    writeFileSync(join(this.home, name), content);
  }

  /** Gives what it printed, and fails unless it ends with that code. */
  async run(command: readonly string[], expectedCode = 0, cwd = this.home) {
    const settings = Object.entries(this.env).map(([name, value]) => `${name}=${value}`);
    const program = new Program(command, { command: ["env", "-i", ...settings], cwd });
    onTestFinished(async () => void (await program.end("SIGKILL")));
    const code = await program.exited;
    const { stdout, stderr } = program;
    if (code !== expectedCode) throw new Error(`${command.join(" ")} ended with ${code}:\n${stdout}\n${stderr}`);
    return { stdout, stderr };
  }

  async busway(...args: string[]) {
    const env = { ...this.env, BUSWAY_CONNECTION_STRING: this.connectionString };
    const { code, stdout, stderr } = await runBusway(args, { env, cwd: this.home });
    if (code !== 0) throw new Error(`busway ${args.join(" ")} ended with ${code}:\n${stderr}`);
    return stdout;
  }

  /** Runs a module that may import the project's packages, trusting the certificate that `busway cloud` saved. */
  async node(source: string) {
    const trust = `NODE_EXTRA_CA_CERTS=${join(this.home, "busway-ca.pem")}`;
    return (await this.run([trust, process.execPath, "--input-type=module", "--eval", source], 0, ROOT)).stdout;
  }

  /** Sends a message with the official SDK, and gives the body that it then receives. */
  roundTrip(connectionString: string, queue: string) {
    return this.node(`
      import { ServiceBusClient } from "@azure/service-bus";
      const client = new ServiceBusClient(${JSON.stringify(connectionString)});
      await client.createSender("${queue}").sendMessages({ body: "hello" });
      const [message] = await client.createReceiver("${queue}", { receiveMode: "receiveAndDelete" }).receiveMessages(1);
      process.stdout.write(message.body);
      await client.close();`);
  }

  /** Runs what `busway cloud az` prints, and keeps the variables that it sets. */
  async signInAz() {
    const { stdout } = await this.run(["sh", "-c", `${(await this.busway("cloud", "az")).trimEnd()} && env`]);
    for (const [, name, value] of stdout.matchAll(/^(AZURE_\w+|REQUESTS_CA_BUNDLE)=(.*)$/gm)) this.env[name!] = value!;
  }

  /** The words are split at spaces. Those in `more` are not. */
  async az(words: string, ...more: string[]) {
    const { stdout } = await this.run(["az", ...words.split(" "), ...more]);
    return stdout === "" ? null : JSON.parse(stdout);
  }

  /** With the provider block that `busway cloud terraform` prints, and the variable that it names. */
  async initTofu(configuration: string) {
    if (!existsSync(TOFU)) throw new Error("OpenTofu is not installed. Run `.ci/run install`.");
    const provider = await this.busway("cloud", "terraform");
    const [, caFile] = /SSL_CERT_FILE='(.*)'/.exec(provider) ?? [];
    if (caFile !== undefined) this.env.SSL_CERT_FILE = caFile;
    this.write("provider.tf", provider);
    this.write("main.tf", configuration);
    await this.tofu(`init -plugin-dir=${TOFU_PROVIDERS}`);
  }

  async tofu(words: string, expectedCode = 0) {
    return (await this.run([TOFU, ...words.split(" "), "-no-color"], expectedCode)).stdout;
  }
}
