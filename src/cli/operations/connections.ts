import type { Command } from "commander";
import type { ClientConnection } from "../../api/types.ts";
import { EXIT_INCOMPLETE, runs } from "./connect.ts";
import { type Columns, formatFields, formatTable, formatTime, remark, report, reportList } from "./output.ts";

type Filters = Partial<Record<"id" | "contains" | "entity" | "session" | "key", string>>;

export function connections(command: Command): void {
  command
    .option("--contains <text>", "part of an identifier, user agent, key, address, link name or session")
    .option("--entity <path>", "those with a link to this entity")
    .option("--session <id>", "those that hold this session")
    .option("--key <name>", "those that use this key")
    .option("--id <id>", "show all of this one, and each of its links");
  const examples = ["connections --contains billing", "connections --entity orders --session customer-7"];
  runs<Filters>(command, examples, async ({ api, flags }) => {
    const { id, contains, entity, session: sessionId, key } = flags;
    const reply = await api.call("listConnections", { id, contains, entity, sessionId, key });
    // A server of version 1 does not report the last.
    const { items, silentNodes, outdatedNodes = [] } = reply;
    const isFiltered = (id ?? contains ?? entity ?? sessionId ?? key) !== undefined;
    if (id !== undefined && items[0] !== undefined) await report(flags, items, formatWhole(items[0]));
    else await reportList(flags, items, COLUMNS, isFiltered ? "No connections match." : "There are no connections.");
    if (silentNodes.length > 0) remark(`These gateways did not answer: ${silentNodes.join(", ")}.`);
    if (outdatedNodes.length > 0)
      remark(
        `These gateways are of version 1, and tell no identifiers, keys or sessions: ${outdatedNodes.join(", ")}.`,
      );
    if (silentNodes.length > 0 || (isFiltered && outdatedNodes.length > 0)) process.exitCode = EXIT_INCOMPLETE;
  });
}

function distinct(texts: ReadonlyArray<string | null> = []): string | null {
  return [...new Set(texts.filter((text) => typeof text === "string"))].join(", ") || null;
}

const COLUMNS: Columns<ClientConnection> = {
  FROM: ({ remoteAddress, remotePort }) => `${remoteAddress}:${remotePort}`,
  GATEWAY: ({ node }) => node,
  TLS: ({ secure }) => secure,
  SINCE: ({ openedAtMs }) => formatTime(openedAtMs),
  CLIENT: ({ client }) => client,
  KEY: ({ keys }) => distinct(keys),
  IDENTIFIER: ({ links }) => distinct(links.map(({ identifier }) => identifier)),
  SESSIONS: ({ links }) => distinct(links.map(({ sessionId }) => sessionId)),
  LINKS: ({ links }) => distinct(links.map(({ role, address }) => `${role} ${address}`)),
  ID: ({ id }) => id,
};

function formatWhole({ links, ...facts }: ClientConnection): string {
  const table = formatTable(links, {
    ROLE: ({ role, isWaiting }) => (isWaiting ? `${role} (waiting)` : role),
    ADDRESS: ({ address }) => address,
    SESSION: ({ sessionId }) => sessionId,
    IDENTIFIER: ({ identifier }) => identifier,
    NAME: ({ name }) => name,
  });
  return `${formatFields(facts)}\n${table}`;
}
