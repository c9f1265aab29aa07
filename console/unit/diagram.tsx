import type { ComponentChildren, VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { describeStoreMove, type StoreMove } from "../../src/api/store-moves.ts";
import type { Status } from "../../src/api/types.ts";
import { capitalized, formatRoughly, plural } from "../lib/format.ts";
import { Button } from "../ui/button.tsx";
import { Icon } from "../ui/icon.tsx";
import { Badge, Time } from "../ui/text.tsx";

type Container = Status["containers"][number];
type Node = Pick<Status["nodes"][number], "id" | "role" | "state" | "address" | "containers" | "load" | "reservedFor">;
type Part = Node | Status["stores"][number];

const STATE_TONES = { up: "good", draining: "warning", unreachable: "bad", down: "bad", unknown: undefined } as const;
const STORE_HUES = [175, 275, 70, 235, 330, 130];
const TRAVEL_MS = 900;

/** Lost nodes keep their places. */
function nodesOf({ nodes, lostNodes }: Status): Node[] {
  const gone = lostNodes.filter(({ id }) => !nodes.some((node) => node.id === id));
  return [
    ...nodes,
    ...gone.map((node): Node => ({ ...node, state: "unreachable", containers: 0, load: 0, reservedFor: null })),
  ].sort((left, right) => left.id.localeCompare(right.id, "en", { numeric: true }));
}

interface DiagramProps {
  readonly status: Status;
  readonly onForget: (node: string) => void;
}

export function Diagram({ status, onForget }: DiagramProps): VNode {
  const { stores, containers, storeMoves = [] } = status;
  const nodes = nodesOf(status);
  const lossOf = ({ id }: Node): VNode | undefined => {
    const lost = status.lostNodes.find((node) => node.id === id);
    return (
      lost && (
        <div class="spread">
          <small>
            Last heard <Time atMs={lost.lastHeardAtMs} />
          </small>
          {!status.nodes.some((node) => node.id === id) && <Button onClick={() => onForget(id)}>Forget</Button>}
        </div>
      )
    );
  };
  const gateways = nodes.filter(({ role }) => role !== "broker");
  const brokers = nodes.filter(({ role }) => role !== "gateway");
  const unserved = containers.filter(({ owner }) => !brokers.some(({ id }) => id === owner));
  const hueOf = (name: string): number =>
    STORE_HUES[stores.findIndex((store) => store.name === name) % STORE_HUES.length] ?? 0;
  const tiles = (shown: readonly Container[]): VNode => (
    <ul class="tiles" aria-label="Containers">
      {shown.map((container) => {
        const move = storeMoves.find((each) => each.container === container.id);
        return <Tile key={container.id} container={container} move={move} hueOf={hueOf} />;
      })}
    </ul>
  );
  return (
    <div ref={useTravel()} class="card diagram">
      <div style={{ "--columns": Math.max(gateways.length, brokers.length, stores.length) }}>
        <Tier title="Gateways">
          {gateways.map((node) => (
            <PartCard key={node.id} kind="gateway" name={node.id} part={node}>
              {lossOf(node)}
            </PartCard>
          ))}
        </Tier>
        <Wires
          from={gateways}
          to={brokers}
          isJoined={(gateway, broker) => gateway.state !== "unreachable" && broker.state !== "unreachable"}
        />
        <Tier title="Brokers">
          {brokers.map((node) => (
            <PartCard key={node.id} kind="broker" name={node.id} part={node}>
              {lossOf(node)}
              {tiles(containers.filter(({ owner }) => owner === node.id))}
            </PartCard>
          ))}
        </Tier>
        <Wires
          from={brokers}
          to={stores}
          isJoined={({ id }, { name }) => containers.some(({ owner, store }) => owner === id && store === name)}
        />
        <Tier title="Stores">
          {stores.map((store) => (
            <PartCard key={store.name} kind="store" name={store.name} part={store} hue={hueOf(store.name)}>
              {store.draining && (
                <small>{store.containers + store.oldCopies > 0 ? "Draining" : "Drained, and can be removed"}</small>
              )}
            </PartCard>
          ))}
        </Tier>
        {unserved.length > 0 && (
          <section class="tier unserved" aria-label="Waiting for a broker">
            <h2>Waiting for a broker</h2>
            {tiles(unserved)}
          </section>
        )}
      </div>
    </div>
  );
}

function Tier({ title, children }: { readonly title: string; readonly children: ComponentChildren }): VNode {
  return (
    <section class="tier" aria-label={title}>
      <h2>{title}</h2>
      <div>{children}</div>
    </section>
  );
}

interface PartCardProps {
  readonly kind: "gateway" | "broker" | "store";
  readonly name: string;
  readonly part: Part;
  readonly hue?: number;
  readonly children?: ComponentChildren;
}

function PartCard({ kind, name, part, hue, children }: PartCardProps): VNode {
  const { state, containers, load, reservedFor } = part;
  const work = `${plural(containers, "container")} · ${formatRoughly(load)} operations/s`;
  const address = ("address" in part && part.address) || "In this process";
  return (
    <article class="part" aria-label={name} data-kind={kind} data-state={state} style={{ "--hue": hue }}>
      <header>
        <Icon name={kind} />
        <h3 title={name}>{name}</h3>
        <Badge tone={STATE_TONES[state]}>{capitalized(state)}</Badge>
      </header>
      <small>{kind === "gateway" ? address : work}</small>
      {state === "unknown" && <small>No broker is there to try it</small>}
      {reservedFor && <small>Reserved for {reservedFor}</small>}
      {children}
    </article>
  );
}

interface TileProps {
  readonly container: Container;
  readonly move: StoreMove | undefined;
  readonly hueOf: (store: string) => number;
}

function Tile({ container, move, hueOf }: TileProps): VNode {
  const { id, store, epoch, entities, waitingMessages, load } = container;
  const holds = `${plural(entities, "entity", "entities")}, ${plural(waitingMessages, "waiting message")}`;
  const title = `Container ${id} in ${store}, epoch ${epoch}\n${holds}\n${formatRoughly(load)} operations/s`;
  return (
    <li
      data-container={id}
      data-busy={load >= 1}
      data-move={move && (move.copiedBytes === null ? "planned" : "copying")}
      title={move ? `${title}\nMoving to ${move.to}. ${describeStoreMove(move)}` : title}
      style={{ "--hue": hueOf(store), "--target-hue": move && hueOf(move.to) }}
    >
      {id}
    </li>
  );
}

interface WiresProps<From, To> {
  readonly from: readonly From[];
  readonly to: readonly To[];
  readonly isJoined: (from: From, to: To) => boolean;
}

/** The parts of a tier share its width evenly, so their middles are known without measuring. */
function Wires<From, To>({ from, to, isJoined }: WiresProps<From, To>): VNode {
  const curves = from.flatMap((upper, upperIndex) =>
    to.map((lower, lowerIndex) => {
      const [start, end] = [(upperIndex + 0.5) / from.length, (lowerIndex + 0.5) / to.length];
      return isJoined(upper, lower) ? `M${start} 0C${start} .6 ${end} .4 ${end} 1` : "";
    }),
  );
  return (
    <svg class="wires" viewBox="0 0 1 1" preserveAspectRatio="none" aria-hidden="true">
      <path d={curves.join("")} />
    </svg>
  );
}

/** Makes a container that has changed place glide there from where it was. */
function useTravel(): { current: HTMLDivElement | null } {
  const diagram = useRef<HTMLDivElement>(null);
  const places = useRef(new Map<string | undefined, { tile: HTMLElement; left: number; top: number }>()).current;
  useLayoutEffect(() => {
    const isStill = matchMedia("(prefers-reduced-motion: reduce)").matches;
    for (const tile of diagram.current?.querySelectorAll<HTMLElement>("[data-container]") ?? []) {
      const { offsetLeft: left, offsetTop: top } = tile;
      const last = places.get(tile.dataset.container);
      places.set(tile.dataset.container, { tile, left, top });
      if (isStill || last === undefined || last.tile === tile) continue;
      const translate = [`${last.left - left}px ${last.top - top}px`, "0 0"];
      tile.animate({ translate }, { duration: TRAVEL_MS, easing: "ease-in-out" });
    }
  });
  return diagram;
}
