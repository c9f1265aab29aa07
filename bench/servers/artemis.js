import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../../scripts/postgres.js";
import { cpuMicros, launch, PEER_CACHE, scratchFolder, stop, waitUntil } from "./processes.js";

const VERSION = "2.40.0";
const HOME = join(PEER_CACHE, `apache-artemis-${VERSION}`);

function install() {
  const artifact = `org.apache.activemq:apache-artemis:${VERSION}:tar.gz:bin`;
  const options = { cwd: PEER_CACHE, stdio: "inherit" };
  mkdirSync(PEER_CACHE, { recursive: true });
  execFileSync("mvn", ["-q", "dependency:copy", `-Dartifact=${artifact}`, `-DoutputDirectory=${PEER_CACHE}`], options);
  execFileSync("tar", ["xzf", `apache-artemis-${VERSION}-bin.tar.gz`], options);
}

/** ActiveMQ Artemis as `artemis create` sets it up: a synced journal, tuned by Artemis to this disk. */
export async function startArtemis(queues) {
  if (!existsSync(join(HOME, "bin/artemis"))) install();
  const instance = join(scratchFolder(), "instance");
  const port = await freePort();
  const unused = ["web", "amqp-acceptor", "mqtt-acceptor", "stomp-acceptor", "hornetq-acceptor"].map(
    (part) => `--no-${part}`,
  );
  const login = ["--require-login", "--user", "bench", "--password", "bench"];
  const listener = ["--host", "127.0.0.1", "--default-port", String(port)];
  execFileSync(join(HOME, "bin/artemis"), [
    "create",
    instance,
    "--silent",
    ...unused,
    ...login,
    ...listener,
    "--queues",
    queues.join(","),
  ]);
  const server = launch(join(instance, "bin/artemis"), ["run"]);
  await waitUntil(server, () => server.log.includes("Server is now active"));
  return {
    name: "Artemis",
    port,
    user: "bench",
    password: "bench",
    address: (queue) => queue,
    cpuMicros: () => ({ server: cpuMicros(server.pid) }),
    stop: () => stop(server, "SIGKILL"),
  };
}
