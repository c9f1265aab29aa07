import type { Command } from "commander";
import type { Status } from "../../api/types.ts";
import { EXIT_INCOMPLETE, runs } from "./connect.ts";
import { formatTable, formatTime, remark, report, reportList } from "./output.ts";

const MOVES_SHOWN = 10;

export function status(command: Command): void {
  runs(command, ["status", "status --json | jq '.containers[] | select(.owner == null)'"], async ({ api, flags }) => {
    const unit = await api.call("getStatus", {});
    await report(flags, unit, formatStatus(unit));
  });
}

function formatStatus({ nodes, stores, containers, moves }: Status): string {
  const load = ({ load }: { readonly load: number }): number => Math.round(load);
  const tables = [
    formatTable(nodes, {
      NODE: (node) => node.id,
      ROLE: (node) => node.role,
      STATE: (node) => node.state,
      FORMAT: (node) => node.format,
      ADDRESS: (node) => node.address,
      CONTAINERS: (node) => node.containers,
      "OPS/S": load,
      "RESERVED FOR": (node) => node.reservedFor,
    }),
    formatTable(stores, {
      STORE: (store) => store.name,
      STATE: (store) => store.state,
      CONTAINERS: (store) => store.containers,
      "OPS/S": load,
      "RESERVED FOR": (store) => store.reservedFor,
    }),
    formatTable(containers, {
      CONTAINER: (container) => container.id,
      STORE: (container) => container.store,
      OWNER: (container) => container.owner,
      EPOCH: (container) => container.epoch,
      ENTITIES: (container) => container.entities,
      MESSAGES: (container) => container.waitingMessages,
      "OPS/S": load,
    }),
  ];
  const latestMoves = formatTable(moves.slice(-MOVES_SHOWN), {
    MOVED: (move) => formatTime(move.atMs),
    CONTAINER: (move) => move.container,
    FROM: (move) => move.from,
    TO: (move) => move.to,
    WHY: (move) => move.reason,
  });
  if (moves.length > 0) tables.push(latestMoves);
  // A server of version 1 does not report these.
  const setAside = containers.flatMap((container) => container.setAside ?? []);
  const trouble = formatTable(setAside, {
    "SET ASIDE": ({ entity }) => entity,
    NAMESPACE: ({ namespace }) => namespace,
    WHY: ({ reason }) => reason,
  });
  if (setAside.length > 0) tables.push(trouble);
  return tables.join("\n");
}

export function connections(command: Command): void {
  runs(command, ["connections"], async ({ api, flags }) => {
    const { items, silentNodes } = await api.call("listConnections", {});
    await reportList(
      flags,
      items,
      {
        FROM: ({ remoteAddress, remotePort }) => `${remoteAddress}:${remotePort}`,
        GATEWAY: (connection) => connection.node,
        TLS: (connection) => connection.secure,
        SINCE: (connection) => formatTime(connection.openedAtMs),
        CLIENT: (connection) => connection.client,
        LINKS: ({ links }) => links.map(({ role, address }) => `${role} ${address}`).join(", "),
      },
      "There are no connections.",
    );
    if (silentNodes.length === 0) return;
    remark(`These gateways did not answer: ${silentNodes.join(", ")}.`);
    process.exitCode = EXIT_INCOMPLETE;
  });
}
