import { execFileSync } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { freePort } from "../../scripts/postgres.js";
import { makeCertificate } from "./certificate.js";
import { cpuMicros, isListening, launch, PEER_CACHE, scratchFolder, stop, waitUntil } from "./processes.js";

const PREFIX = join(PEER_CACHE, "rabbitmq");

/** RabbitMQ 4.2 from conda-forge, with its default settings and quorum queues, which sync before they accept. */
export async function startRabbitMq(queues) {
  if (!existsSync(join(PREFIX, "bin/rabbitmq-server"))) {
    execFileSync("micromamba", ["create", "-q", "-y", "-p", PREFIX, "-c", "conda-forge", "rabbitmq-server=4.2"], {
      stdio: "inherit",
    });
  }
  const folder = scratchFolder();
  const [port, mapperPort, distributionPort] = [await freePort(), await freePort(), await freePort()];
  const [tlsPort, { certFile, keyFile, ca }] = [await freePort(), makeCertificate(folder)];
  const file = (name, text) => {
    writeFileSync(join(folder, name), text);
    return join(folder, name);
  };
  const definitions = {
    vhosts: [{ name: "/" }],
    users: [{ name: "guest", password: "guest", tags: [] }],
    permissions: [{ user: "guest", vhost: "/", configure: ".*", write: ".*", read: ".*" }],
    queues: queues.map((name) => ({
      name,
      vhost: "/",
      durable: true,
      auto_delete: false,
      arguments: { "x-queue-type": "quorum" },
    })),
  };
  const settings = [
    `listeners.tcp.default = 127.0.0.1:${port}`,
    `listeners.ssl.default = 127.0.0.1:${tlsPort}`,
    `ssl_options.certfile = ${certFile}`,
    `ssl_options.keyfile = ${keyFile}`,
    "ssl_options.verify = verify_none",
    "distribution.listener.interface = 127.0.0.1",
    "definitions.import_backend = local_filesystem",
    `definitions.local.path = ${file("definitions.json", JSON.stringify(definitions))}`,
  ];
  const nodeName = `bench${port}@localhost`;
  const env = {
    PATH: `${join(PREFIX, "bin")}:${process.env.PATH}`,
    HOME: folder,
    LANG: "C.UTF-8",
    ERL_EPMD_ADDRESS: "127.0.0.1",
    ERL_EPMD_PORT: String(mapperPort),
    RABBITMQ_NODENAME: nodeName,
    RABBITMQ_DIST_PORT: String(distributionPort),
    // Naming the node here keeps every port on loopback. Allowing input makes the launcher become the server itself.
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:
      `-noinput -sname ${nodeName} -start_epmd false -kernel inet_dist_use_interface {127,0,0,1} ` +
      `inet_dist_listen_min ${distributionPort} inet_dist_listen_max ${distributionPort}`,
    RABBITMQ_ALLOW_INPUT: "1",
    RABBITMQ_CONFIG_FILE: file("rabbitmq.conf", `${settings.join("\n")}\n`),
    RABBITMQ_CONF_ENV_FILE: file("rabbitmq-env.conf", ""),
    RABBITMQ_ENABLED_PLUGINS_FILE: file("enabled_plugins", "[]."),
    RABBITMQ_MNESIA_BASE: join(folder, "data"),
    RABBITMQ_LOG_BASE: join(folder, "log"),
  };
  const mapper = launch(join(PREFIX, "bin/epmd"), ["-address", "127.0.0.1", "-port", String(mapperPort)], { env });
  const server = launch(join(PREFIX, "lib/rabbitmq/sbin/rabbitmq-server"), [], { env, cwd: folder });
  await waitUntil(server, async () => (await isListening(port)) && isListening(tlsPort));
  return {
    name: "RabbitMQ",
    port,
    tls: { port: tlsPort, ca },
    user: "guest",
    password: "guest",
    address: (queue) => `/queues/${queue}`,
    cpuMicros: () => ({ server: cpuMicros(server.pid) }),
    async stop() {
      await stop(server, "SIGKILL");
      await stop(mapper);
    },
  };
}
