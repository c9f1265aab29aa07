import type { Command } from "commander";
import { describeStoreMove } from "../../api/store-moves.ts";
import type { Status } from "../../api/types.ts";
import { problemsOf } from "../../api/unit-problems.ts";
import { runs } from "./connect.ts";
import { formatTable, formatTime, remark, report } from "./output.ts";

const MOVES_SHOWN = 10;

/** A frozen gateway accepts the connection and then says nothing. */
const PATIENCE_MS = 5_000;

export function status(command: Command): void {
  command.option("--forget <node>", "first stop reporting a lost node that will not come back");
  const examples = ["status", "status --json | jq '.containers[] | select(.owner == null)'"];
  runs<{ forget?: string }>(command, examples, async ({ api, flags }) => {
    if (flags.forget !== undefined) await api.call("forgetNode", { id: flags.forget });
    const patience = AbortSignal.timeout(PATIENCE_MS);
    const unit = await api.call("getStatus", {}, undefined, patience).catch((error: unknown) => {
      throw patience.aborted ? new Error(`The server did not answer within ${PATIENCE_MS / 1000} s.`) : error;
    });
    await report(flags, unit, formatStatus(unit));
    for (const problem of problemsOf(unit)) remark(`${problem}.`);
  });
}

function formatStatus({
  nodes,
  lostNodes = [],
  detours = [],
  stores,
  containers,
  moves,
  storeMoves = [],
  standbys,
}: Status): string {
  if (standbys !== undefined) {
    return formatTable(standbys, {
      STORE: ({ store }) => store ?? "(gateway)",
      STATE: ({ state }) => state,
      "LAG (S)": ({ lagMs }) => (lagMs === null ? null : (lagMs / 1000).toFixed(1)),
    });
  }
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
      STATE: (store) => (store.draining ? `${store.state}, draining` : store.state),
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
  const detoured = formatTable(detours, {
    "DETOUR FROM": ({ from }) => from,
    TO: ({ to }) => to,
    THROUGH: ({ via }) => via,
  });
  if (detours.length > 0) tables.splice(1, 0, detoured);
  const lost = formatTable(lostNodes, {
    "LOST NODE": (node) => node.id,
    ROLE: (node) => node.role,
    ADDRESS: (node) => node.address,
    "LAST HEARD": (node) => formatTime(node.lastHeardAtMs),
  });
  if (lostNodes.length > 0) tables.splice(1, 0, lost);
  const latestMoves = formatTable(moves.slice(-MOVES_SHOWN), {
    MOVED: (move) => formatTime(move.atMs),
    CONTAINER: (move) => move.container,
    FROM: (move) => move.fromStore ?? move.from,
    TO: (move) => move.toStore ?? move.to,
    WHY: (move) => move.reason,
  });
  if (moves.length > 0) tables.push(latestMoves);
  const planned = formatTable(storeMoves, {
    MOVING: (move) => move.container,
    FROM: (move) => move.from,
    TO: (move) => move.to,
    STATE: describeStoreMove,
  });
  if (storeMoves.length > 0) tables.push(planned);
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
