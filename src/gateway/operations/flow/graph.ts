/** Which entities pass messages to which, and which part of that is worth drawing. */

import type { FlowEdge } from "../../../api/types.ts";
import { nameKey } from "../../../model/definitions.ts";
import type { Counted } from "../handlers/entity-figures.ts";
import { pathOf } from "../handlers/entity-views.ts";

export interface Vertex {
  readonly entity: Counted;
  readonly path: string;
  /** The higher, the sooner it is drawn. */
  readonly interest: number;
  readonly sources: Vertex[];
  readonly targets: Array<{ readonly vertex: Vertex; readonly kind: FlowEdge["kind"] }>;
}

export interface Bounds {
  readonly vertices: number;
  /** On each side of one vertex. */
  readonly neighbours: number;
}

/** By path, in lower case. */
export function graphOf(
  entities: readonly Counted[],
  interestIn: (entity: Counted, path: string) => number,
): ReadonlyMap<string, Vertex> {
  const graph = new Map<string, Vertex>();
  for (const entity of entities) {
    const path = pathOf(entity);
    graph.set(nameKey(path), { entity, path, interest: interestIn(entity, path), sources: [], targets: [] });
  }
  const find = (path: string | null): Vertex | undefined => (path === null ? undefined : graph.get(nameKey(path)));
  for (const vertex of graph.values()) {
    const { definition, subscription } = vertex.entity;
    if (subscription !== null) join(find(definition.name), vertex, "copy");
    const settings = subscription?.settings ?? (definition.kind === "queue" ? definition.settings : null);
    if (settings === null) continue;
    join(vertex, find(settings.forwardTo), "forward");
    join(vertex, find(settings.forwardDeadLettersTo), "deadLetters");
  }
  return graph;
}

function join(from: Vertex | undefined, to: Vertex | undefined, kind: FlowEdge["kind"]): void {
  if (from === undefined || to === undefined) return;
  if (!targetsOf(from, -1).includes(to)) to.sources.push(from);
  from.targets.push({ vertex: to, kind });
}

/** With `start`, only the last so many. */
export function targetsOf({ targets }: Vertex, start = 0): Vertex[] {
  return [...new Set(targets.slice(start).map(({ vertex }) => vertex))];
}

/** The most interesting vertex of each group that is joined, in order of the groups' first vertices. */
export function leadersOf(graph: ReadonlyMap<string, Vertex>): Array<{ leader: Vertex; size: number }> {
  const seen = new Set<Vertex>();
  const groups: Array<{ leader: Vertex; size: number }> = [];
  for (const first of graph.values()) {
    if (seen.has(first)) continue;
    const group = new Set([first]);
    let leader = first;
    for (const vertex of group) {
      seen.add(vertex);
      if (vertex.interest > leader.interest) leader = vertex;
      for (const source of vertex.sources) group.add(source);
      for (const target of vertex.targets) group.add(target.vertex);
    }
    groups.push({ leader, size: group.size });
  }
  return groups;
}

/** What is nearest to a vertex, whichever way messages go. */
export function around(start: Vertex, bounds: Bounds): Set<Vertex> {
  return reach(start, bounds, (vertex) => [vertex.sources, targetsOf(vertex)]);
}

/** Where a vertex's messages come from, and where they go. */
export function through(start: Vertex, bounds: Bounds): Set<Vertex> {
  const before = reach(start, bounds, ({ sources }) => [sources]);
  return new Set([...before, ...reach(start, bounds, (vertex) => [targetsOf(vertex)])]);
}

function reach(start: Vertex, bounds: Bounds, sidesOf: (vertex: Vertex) => Vertex[][]): Set<Vertex> {
  const reached = new Set([start]);
  for (const vertex of reached) {
    for (const side of sidesOf(vertex)) {
      const room = Math.min(bounds.neighbours, bounds.vertices - reached.size);
      if (room <= 0) return reached;
      for (const next of [...side].sort((left, right) => right.interest - left.interest).slice(0, room))
        reached.add(next);
    }
  }
  return reached;
}
