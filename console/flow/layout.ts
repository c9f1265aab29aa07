/** Puts a group's entities and their clients on a grid, so that messages go from left to right. */

import type { FlowEdge, FlowGroup, FlowNode } from "../../src/api/types.ts";

export interface Box {
  readonly key: string;
  /** All but an entity stand beside the entity that they belong to. */
  readonly role: "entity" | "senders" | "receivers" | "hiddenSources" | "hiddenTargets";
  readonly node: FlowNode;
  readonly into: Wire[];
  readonly out: Wire[];
  column: number;
  row: number;
}

export interface Wire {
  readonly from: Box;
  readonly to: Box;
  readonly kind: FlowEdge["kind"] | "client" | "hidden";
  /** Null where the counts do not tell. */
  readonly perSecond: number | null;
}

export interface Layout {
  /** In the order in which a message would meet them. */
  readonly boxes: readonly Box[];
  readonly wires: readonly Wire[];
  readonly columns: number;
  readonly rows: number;
}

/** `firstColumn` is that of entities which nothing leads to. */
export function layOut(group: FlowGroup, firstColumn: number): Layout {
  const all = boxesOf(group);
  assignColumns(all, firstColumn);
  const boxes = assignRows(all);
  return {
    boxes,
    wires: boxes.flatMap(({ out }) => out),
    columns: Math.max(...boxes.map(({ column }) => column)) + 1,
    rows: Math.max(...boxes.map(({ row }) => row)) + 1,
  };
}

function boxesOf({ nodes, edges }: FlowGroup): Box[] {
  const boxes: Box[] = [];
  const add = (role: Box["role"], node: FlowNode): Box => {
    const box = { key: `${role} ${node.path}`, role, node, into: [], out: [], column: 0, row: -1 };
    boxes.push(box);
    return box;
  };
  const join = (from: Box, to: Box, kind: Wire["kind"], perSecond: number | null = null): void => {
    const wire = { from, to, kind, perSecond };
    from.out.push(wire);
    to.into.push(wire);
  };
  const entities = new Map(nodes.map((node) => [node.path, add("entity", node)]));
  for (const edge of edges) {
    const [from, to] = [entities.get(edge.from), entities.get(edge.to)] as [Box, Box];
    const rates = { copy: to.node.rates?.inPerSecond, forward: from.node.rates?.outPerSecond, deadLetters: null };
    join(from, to, edge.kind, rates[edge.kind]);
  }
  for (const box of entities.values()) {
    const { node } = box;
    const hasOtherSources = box.into.length + node.hiddenSources > 0;
    const forwards = box.out.some(({ kind }) => kind === "forward");
    if (node.senders.total > 0)
      join(add("senders", node), box, "client", hasOtherSources ? null : node.rates?.inPerSecond);
    if (node.receivers.total > 0)
      join(box, add("receivers", node), "client", forwards ? null : node.rates?.outPerSecond);
    if (node.hiddenSources > 0) join(add("hiddenSources", node), box, "hidden");
    if (node.hiddenTargets > 0) join(box, add("hiddenTargets", node), "hidden");
    box.out.sort((left, right) => Number(left.kind === "deadLetters") - Number(right.kind === "deadLetters"));
  }
  return boxes;
}

/** Each stands right of all its sources, except where forwarding goes round in a circle. */
function assignColumns(boxes: readonly Box[], firstColumn: number): void {
  const seen = new Set<Box>();
  const lastFirst: Box[] = [];
  const visit = (box: Box): void => {
    if (seen.has(box)) return;
    seen.add(box);
    for (const { to } of box.out) visit(to);
    lastFirst.push(box);
  };
  for (const box of sourcesFirst(boxes)) visit(box);
  const placed = new Set<Box>();
  for (const box of lastFirst.reverse()) {
    const after = box.into.flatMap(({ from }) => (placed.has(from) ? from.column + 1 : []));
    box.column = Math.max(box.role === "entity" ? firstColumn : 0, ...after);
    placed.add(box);
  }
  for (const box of boxes)
    if (box.into.length === 0 && box.out.length > 0) box.column = Math.min(...box.out.map(({ to }) => to.column)) - 1;
}

/** A box shares the row of its first target, and no box stands where a wire runs along a row. */
function assignRows(boxes: readonly Box[]): Box[] {
  const inOrder: Box[] = [];
  const taken = new Set<string>();
  let freshRow = 0;
  const place = (box: Box, lowestRow: number): void => {
    const end = Math.max(box.column + 1, ...box.out.map(({ to }) => to.column));
    const cellsIn = (row: number): string[] =>
      Array.from({ length: end - box.column }, (_, step) => `${box.column + step} ${row}`);
    for (box.row = lowestRow; cellsIn(box.row).some((cell) => taken.has(cell)); ) box.row++;
    for (const cell of cellsIn(box.row)) taken.add(cell);
    freshRow = Math.max(freshRow, box.row + 1);
    inOrder.push(box);
    let isFirst = true;
    for (const { to } of box.out) {
      if (to.row >= 0) continue;
      place(to, isFirst ? box.row : freshRow);
      isFirst = false;
    }
  };
  for (const box of sourcesFirst(boxes)) {
    if (box.row >= 0) continue;
    const isJoining = box.out.length > 0 && box.out.every(({ to }) => to.row >= 0);
    place(box, isJoining ? Math.min(...box.out.map(({ to }) => to.row)) : freshRow);
  }
  return inOrder;
}

function sourcesFirst(boxes: readonly Box[]): Box[] {
  const rank = ({ into, column }: Box): number => (into.length === 0 ? column : Number.MAX_SAFE_INTEGER);
  return [...boxes].sort((left, right) => rank(left) - rank(right));
}
