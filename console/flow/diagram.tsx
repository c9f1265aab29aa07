import type { VNode } from "preact";
import { CONCERNS } from "../../src/api/entity-measures.ts";
import type { FlowNode } from "../../src/api/types.ts";
import { formatRoughly, plural } from "../lib/format.ts";
import { entityLink, linkTo } from "../lib/route.ts";
import { Icon } from "../ui/icon.tsx";
import type { Box, Layout, Wire } from "./layout.ts";

/** The share of a column that its box fills. Wires and their rates have the rest. */
const BOX_SHARE = 0.74;

const ARRIVALS: Readonly<Partial<Record<Wire["kind"], string>>> = {
  copy: "Copies from",
  forward: "Forwarded from",
  deadLetters: "Dead letters from",
};

export function flowLink(path: string): string {
  return linkTo(["flow", path]);
}

const perSecond = (rate: number): string => `${formatRoughly(rate)}/s`;

interface DiagramProps {
  readonly layout: Layout;
  /** The same for all on the page, so that they line up. */
  readonly columns: number;
  readonly focus: string | undefined;
}

export function Diagram({ layout: { boxes, wires, rows }, columns, focus }: DiagramProps): VNode {
  return (
    <div class="flow-group" style={{ "--columns": columns, "--rows": rows, "--box-share": BOX_SHARE }}>
      <svg viewBox={`0 0 ${columns - 1 + BOX_SHARE} ${rows}`} preserveAspectRatio="none" aria-hidden="true">
        {wires.map((wire) => (
          <path key={keyOf(wire)} d={curveOf(wire)} data-kind={wire.kind} data-busy={Boolean(wire.perSecond)} />
        ))}
      </svg>
      <ul>
        {boxes.map((box) => (
          <li
            key={box.key}
            data-role={box.role}
            aria-current={box.role === "entity" && box.node.path === focus}
            style={{ "--column": box.column, "--row": box.row }}
          >
            {contentOf(box)}
          </li>
        ))}
      </ul>
      {wires.map((wire) => {
        // Where wires part or meet, the end that is a wire's alone has its rate.
        const { column, row } = isBranch(wire) ? wire.to : wire.from;
        const place = { "--column": column === wire.from.column ? column : column - 1, "--row": row };
        return (
          Boolean(wire.perSecond) && (
            <small key={keyOf(wire)} class="wire-rate" style={place} aria-hidden="true">
              {perSecond(wire.perSecond ?? 0)}
            </small>
          )
        );
      })}
    </div>
  );
}

/** Nothing else leads to its end. */
function isBranch({ kind, to }: Wire): boolean {
  return kind === "copy" || to.role !== "entity";
}

function keyOf({ from, to, kind }: Wire): string {
  return `${from.key} ${kind} ${to.key}`;
}

/** Branches share a trunk. Any other runs along its row and turns in the last gap. One that goes back passes beneath the boxes. */
function curveOf(wire: Wire): string {
  const { from, to, kind } = wire;
  const lowered = kind === "deadLetters" ? 0.15 : 0;
  const [startX, startY] = [from.column + BOX_SHARE, from.row + 0.5 + lowered];
  const [endX, endY] = [to.column, to.row + 0.5 + lowered];
  const bend = (1 - BOX_SHARE) / 2;
  if (isBranch(wire)) return `M${startX} ${startY}h${bend / 4}V${endY}H${endX}`;
  if (to.column > from.column)
    return `M${startX} ${startY}H${endX - 2 * bend}C${endX - bend} ${startY} ${endX - bend} ${endY} ${endX} ${endY}`;
  return `M${from.column + BOX_SHARE / 2} ${startY}V${from.row + 0.98}H${endX - bend}V${endY}H${endX}`;
}

function contentOf({ role, node, into }: Box): VNode {
  if (role === "entity") return <EntityBox node={node} into={into} />;
  if (role === "senders" || role === "receivers") return <Clients node={node} role={role} />;
  const noun = role === "hiddenSources" ? "source" : node.kind === "topic" ? "subscription" : "target";
  return <a href={flowLink(node.path)}>{plural(node[role], `more ${noun}`)}</a>;
}

function EntityBox({ node, into }: Pick<Box, "node" | "into">): VNode {
  const { path, name, kind, active, deadLetter, rates, concerns } = node;
  const concern = concerns.find((each) => each !== "deadLetters");
  const sources = Object.entries(ARRIVALS).flatMap(([wireKind, words]) => {
    const names = into.flatMap((wire) => (wire.kind === wireKind ? wire.from.node.name : []));
    return names.length === 0 ? [] : `${words} ${names.join(", ")}`;
  });
  return (
    <>
      <div class="flow-name">
        <Icon name={kind} />
        <a href={entityLink(path)} title={path}>
          {name}
        </a>
        <a
          class="flow-focus"
          href={flowLink(path)}
          aria-label={`Follow ${name}`}
          title="Show only what passes through it"
        >
          <Icon name="focus" />
        </a>
      </div>
      <small>
        {rates === null ? "No rates yet" : `${perSecond(rates.inPerSecond)} in · ${perSecond(rates.outPerSecond)} out`}
      </small>
      <small>
        {active !== null && `${formatRoughly(active)} waiting`}
        {Boolean(deadLetter) && (
          <span class="toned" data-tone="bad">{` · ${formatRoughly(deadLetter ?? 0)} dead`}</span>
        )}
      </small>
      {concern && (
        <small class="flow-concern" data-tone={concern === "unavailable" ? "bad" : "warning"}>
          {CONCERNS[concern]}
        </small>
      )}
      {sources.length > 0 && <small class="flow-sources">{sources.join(". ")}</small>}
    </>
  );
}

function Clients({ node, role }: { readonly node: FlowNode; readonly role: "senders" | "receivers" }): VNode {
  const { total, programs } = node[role];
  const others = total - programs.reduce((sum, { connections }) => sum + connections, 0);
  return (
    <>
      <div class="flow-name">
        <Icon name="connections" />
        <span>
          {plural(total, role === "senders" ? "sender" : "receiver")}
          <span class="flow-sources">{` ${role === "senders" ? "to" : "of"} ${node.name}`}</span>
        </span>
      </div>
      {programs.map(({ remoteAddress, client, keys, connections, connectionId }, index) => (
        <small key={connectionId}>
          <a href={linkTo(["connections", connectionId])} title={[remoteAddress, client, ...keys].join("\n")}>
            {total > 1 && programs.length > 1 && `${connections} × `}
            {[remoteAddress, ...keys].join(" · ")}
          </a>
          {others > 0 && index === programs.length - 1 && ", …"}
        </small>
      ))}
    </>
  );
}
