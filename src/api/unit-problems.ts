import type { Status } from "./types.ts";

/** What is wrong with a unit, the gravest first. A server of version 1 leaves some of these fields out. */
export function problemsOf(status: Status): string[] {
  const { nodes, lostNodes = [], stores, gatewayStore, containers, standbys, copyFaults = [] } = status;
  if (standbys !== undefined) return ["This node waits for its standby to be promoted"];
  const count = (amount: number, one: string, many: string): string[] =>
    amount === 0 ? [] : [`${amount} ${amount === 1 ? one : many}`];
  const hasBroker = nodes.some(({ role, state }) => role !== "gateway" && state !== "unreachable");
  const silent = new Set([...nodes.filter(({ state }) => state === "unreachable"), ...lostNodes].map(({ id }) => id));
  const setAside = containers.flatMap((container) => container.setAside ?? []);
  return [
    ...(hasBroker ? [] : ["No broker is running"]),
    ...stores.filter(({ state }) => state === "down").map(({ name }) => `The store '${name}' is down`),
    ...(gatewayStore === "down" ? ["The gateway store is down"] : []),
    ...copyProblems(copyFaults),
    ...count(
      containers.filter(({ owner }) => owner === null).length,
      "container has no broker",
      "containers have no broker",
    ),
    ...count(silent.size, "node is not answering", "nodes are not answering"),
    ...count(setAside.length, "entity is set aside", "entities are set aside"),
  ];
}

/** One for each store and kind, since a restore takes many containers back together. */
function copyProblems(faults: Status["copyFaults"]): string[] {
  const problems = faults.map(({ store, kind }) => {
    const numbers = faults.flatMap((other) => (other.store === store && other.kind === kind ? other.container : []));
    const what = kind === "missing" ? "came, which are missing" : "left, and its copies of them are set aside";
    return `The store '${store}' has gone back to before these containers ${what}: ${numbers.join(", ")}`;
  });
  return [...new Set(problems)];
}
