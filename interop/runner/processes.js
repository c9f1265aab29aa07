import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { ROOT } from "../../scripts/project.js";

const BUSWAY = join(ROOT, "dist/bundle/busway.js");
const RUN_DEADLINE_MS = 15 * 60_000;

const PORT_ADVICE = `These SDKs cannot be told another port. Stop what holds it, or if binding it is not permitted, run as root
or allow it: sudo sysctl net.ipv4.ip_unprivileged_port_start=443. To leave an SDK out, name the others:
npm run test:interop -- --sdk javascript --sdk go`;

/** The developer's own settings must not steer a server or a client elsewhere. */
const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("BUSWAY_")));

/** A child that does not outlive this process. */
function start([command, ...args], { cwd = ROOT, env = {}, onLine }) {
  const child = spawn(command, args, { cwd, env: { ...inherited, ...env }, timeout: RUN_DEADLINE_MS });
  const kill = () => child.kill("SIGKILL");
  process.once("exit", kill);
  for (const stream of [child.stdout, child.stderr]) createInterface(stream).on("line", onLine);
  const exited = once(child, "close").then(
    ([code]) => code,
    (cause) => Promise.reject(new Error(`Could not run ${command}. Is it installed and on the PATH?`, { cause })),
  );
  return { child, exited: exited.finally(() => process.off("exit", kill)) };
}

/** Gives what the program printed, and fails with that unless it exits with 0. */
export async function run(command, { onLine = () => {}, ...options } = {}) {
  const lines = [];
  const code = await start(command, { ...options, onLine: (line) => lines.push(line) && onLine(line) }).exited;
  if (code !== 0) throw new Error(`${command.join(" ")} ended with ${code}:\n${lines.slice(-40).join("\n")}`);
  return lines.join("\n");
}

/** A real `busway serve` on loopback with data of its own, on a free port and on those that an SDK insists on. */
export class Server {
  directory = mkdtempSync(join(tmpdir(), "busway-interop-"));
  caFile = join(this.directory, "busway-ca.pem");
  /** What a client program is told. */
  env = {};
  /** Its warnings and errors. */
  log = [];
  #process;

  async start(fixedPorts) {
    const ports = [0, ...fixedPorts].flatMap((port) => ["--port", String(port)]);
    const connectionString = await this.#serve([...ports, "--log-level", "warn"]);
    this.env = { BUSWAY_CONNECTION_STRING: connectionString };
    writeFileSync(this.caFile, `${await this.busway("ca")}\n`);
    Object.assign(this.env, {
      INTEROP_ADDRESS: /sb:\/\/([^/;]+)/.exec(connectionString)[1],
      INTEROP_CA_FILE: this.caFile,
      INTEROP_TOKEN: await this.busway("token"),
    });
  }

  busway(...args) {
    return run([process.execPath, BUSWAY, ...args], { env: this.env });
  }

  async stop() {
    this.#process?.child.kill("SIGTERM");
    await this.#process?.exited;
    rmSync(this.directory, { recursive: true, force: true });
  }

  #serve(flags) {
    return new Promise((resolve, reject) => {
      const onLine = (line) => {
        this.log.push(line);
        if (line.endsWith("is ready.")) resolve(/Endpoint=.*/.exec(this.log.splice(0).join("\n"))[0]);
      };
      this.#process = start([process.execPath, BUSWAY, "serve", ...flags], { cwd: this.directory, onLine });
      this.#process.exited.then(() => {
        const said = this.log.splice(0).join("\n");
        reject(new Error(`The server did not start: ${said}\n${/\bport\b/i.test(said) ? PORT_ADVICE : ""}`));
      }, reject);
    });
  }
}
