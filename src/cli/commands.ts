import type { CommandEntry } from "./command-entry.ts";
import { OPERATIONS_COMMANDS } from "./operations/commands.ts";

export const COMMANDS: readonly CommandEntry[] = [
  { name: "serve", summary: "Run a server", load: () => import("./serve.ts") },
  { name: "run", summary: "Run a command, such as tests, beside a server in memory", load: () => import("./run.ts") },
  ...OPERATIONS_COMMANDS,
  { name: "ca", summary: "Print the certificate that clients must trust to use TLS", load: () => import("./ca.ts") },
  { name: "token", summary: "Print a JWT for a server in development mode", load: () => import("./token.ts") },
  {
    name: "cloud",
    summary: "Print the settings that az, Terraform and ARM SDKs need",
    load: () => import("./cloud.ts"),
  },
  { name: "backup", summary: "Copy an embedded server's data, running or not", load: () => import("./backup.ts") },
  { name: "restore", summary: "Fill an empty data directory from a backup", load: () => import("./restore.ts") },
  { name: "migrate", summary: "Carry an embedded server's data into PostgreSQL", load: () => import("./migrate.ts") },
  { name: "promote", summary: "Take over at a second site, or after a restore", load: () => import("./promote.ts") },
  { name: "bridge", summary: "Move messages from one Service Bus to another", load: () => import("./bridge.ts") },
  { name: "relay", summary: "Create, list and delete relays", load: () => import("./relay.ts") },
  { name: "tunnel", summary: "Reach a port or HTTP service through a relay", load: () => import("./tunnel.ts") },
];
