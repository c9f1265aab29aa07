import type { FlowGroup, FlowNode, ParametersOf } from "../../../api/types.ts";
import { nameKey } from "../../../model/definitions.ts";
import { entityNotFound } from "../../../model/errors.ts";
import { excerpt } from "../../../model/names.ts";
import { parseAddress } from "../../../model/paths.ts";
import { type Counted, subjectOf } from "../handlers/entity-figures.ts";
import { rowsOf, withFigures } from "../handlers/entity-lists.ts";
import { isCounted } from "../handlers/entity-views.ts";
import type { Handlers } from "../services.ts";
import { clientIndex } from "./clients.ts";
import { around, type Bounds, graphOf, leadersOf, targetsOf, through, type Vertex } from "./graph.ts";

const IN_A_LIST: Bounds = { vertices: 20, neighbours: 6 };
const IN_FOCUS: Bounds = { vertices: 100, neighbours: 50 };
/** Above that of any rate. */
const INTEREST_IN_A_MATCH = 100;

export const flowHandlers = {
  async getFlow({ services, grant, parameters }) {
    const [{ rows, warnings }, connections] = await Promise.all([
      rowsOf(services, grant, true),
      services.connections.list(grant, {}),
    ]);
    const wanted = nameKey(parameters.contains?.trim() ?? "");
    // Rates count by their magnitude, so that the picture holds still while they waver.
    const interestIn = (entity: Counted, path: string): number => {
      const { inPerSecond = 0, outPerSecond = 0 } = services.inventory.history.ratesOf(subjectOf(entity)) ?? {};
      const magnitude = Math.ceil(Math.log10(1 + inPerSecond + outPerSecond));
      return magnitude + (wanted !== "" && nameKey(path).includes(wanted) ? INTEREST_IN_A_MATCH : 0);
    };
    const graph = graphOf(rows.filter(isCounted), interestIn);
    const { parts, total } = choose(graph, parameters, wanted !== "");
    const drawn = parts.flatMap((part) => [...part]);
    const entities = drawn.map(({ entity }) => entity);
    const counted = await withFigures(services, grant.namespace, entities);
    const figuresOf = new Map(drawn.map((vertex, index) => [vertex, counted[index]?.figures]));
    const clientsOf = clientIndex(connections.items);
    const describe = (vertex: Vertex, part: ReadonlySet<Vertex>): FlowNode => {
      const { path, entity, sources } = vertex;
      const { counts = null, rates = null, concerns = [] } = figuresOf.get(vertex) ?? {};
      return {
        path,
        name: (entity.subscription ?? entity.definition).name,
        kind: entity.subscription === null ? entity.definition.kind : "subscription",
        active: counts?.active ?? null,
        deadLetter: counts && counts.deadLetter + counts.transferDeadLetter,
        rates,
        concerns,
        senders: clientsOf("sender", path),
        receivers: clientsOf("receiver", path),
        hiddenSources: sources.filter((source) => !part.has(source)).length,
        hiddenTargets: targetsOf(vertex).filter((target) => !part.has(target)).length,
      };
    };
    const groups = parts.map((part): FlowGroup => {
      const vertices = [...part].sort((left, right) => (nameKey(left.path) < nameKey(right.path) ? -1 : 1));
      const edges = vertices.flatMap(({ path, targets }) =>
        targets.flatMap(({ vertex, kind }) => (part.has(vertex) ? [{ from: path, to: vertex.path, kind }] : [])),
      );
      return { nodes: vertices.map((vertex) => describe(vertex, part)), edges };
    });
    const silences = connections.silentNodes.map((node) => `${node} did not answer, so its clients are missing.`);
    return { items: groups, total, warnings: [...warnings, ...silences] };
  },
} satisfies Partial<Handlers>;

function choose(
  graph: ReadonlyMap<string, Vertex>,
  { focus, skip, top }: ParametersOf<"getFlow", "output">,
  isFiltered: boolean,
): { readonly parts: ReadonlyArray<ReadonlySet<Vertex>>; readonly total: number } {
  if (focus !== undefined) {
    const start = graph.get(parseAddress(focus).path);
    if (start === undefined) throw entityNotFound(excerpt(focus));
    return { parts: [through(start, IN_FOCUS)].slice(skip), total: 1 };
  }
  const groups = leadersOf(graph)
    .filter(({ leader }) => !isFiltered || leader.interest >= INTEREST_IN_A_MATCH)
    .sort((left, right) => right.leader.interest - left.leader.interest || right.size - left.size);
  return { parts: groups.slice(skip, skip + top).map(({ leader }) => around(leader, IN_A_LIST)), total: groups.length };
}
