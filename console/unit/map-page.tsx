import type { VNode } from "preact";
import { useRef } from "preact/hooks";
import type { Status } from "../../src/api/types.ts";
import { plural } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Badge } from "../ui/text.tsx";
import { Diagram } from "./diagram.tsx";
import { Moves } from "./moves.tsx";
import { SetAside } from "./set-aside.tsx";
import { withUnit } from "./with-unit.tsx";

/** A node that has died leaves the unit's list within seconds, and whoever looks up should still see the gap. */
const DEPARTED_SHOWN_MS = 60_000;

type Sightings = Map<string, { readonly node: Status["nodes"][number]; readonly atMs: number }>;

function withDeparted(status: Status, sightings: Sightings): Status {
  const atMs = Date.now();
  for (const node of status.nodes) sightings.set(node.id, { node, atMs });
  for (const [id, sighting] of sightings) if (atMs - sighting.atMs > DEPARTED_SHOWN_MS) sightings.delete(id);
  const nodes = [...sightings.values()].map(({ node }) =>
    status.nodes.includes(node) ? node : { ...node, state: "unreachable" as const, containers: 0, load: 0 },
  );
  return { ...status, nodes: nodes.sort((left, right) => left.id.localeCompare(right.id, "en", { numeric: true })) };
}

function Health({ containers }: Status): VNode {
  const unserved = containers.filter(({ owner }) => owner === null).length;
  return (
    <span role="status">
      <Badge tone={unserved === 0 ? "good" : "bad"}>
        {unserved === 0
          ? `All ${containers.length} containers are served`
          : `${plural(unserved, "container")} without a broker`}
      </Badge>
    </span>
  );
}

export const MapPage = withUnit(({ api }) => {
  const sightings = useRef<Sightings>(new Map()).current;
  const load = async (signal: AbortSignal): Promise<Status> =>
    withDeparted(await api.call("getStatus", {}, undefined, signal), sightings);
  const live = useLive([], load, { everyMs: 500 });
  return (
    <Page
      title="Map"
      about="Entities live in containers. Each container has one broker at a time, and keeps its messages in one store."
      actions={live.value && <Health {...live.value} />}
    >
      <Loaded live={live}>
        {(status) => (
          <>
            <SetAside {...status} />
            <Diagram {...status} />
            <Moves {...status} />
          </>
        )}
      </Loaded>
    </Page>
  );
});
