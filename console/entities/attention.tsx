import type { VNode } from "preact";
import { CONCERN_NAMES, CONCERNS, type Concern, measureOf, SAMPLE_MS } from "../../src/api/entity-measures.ts";
import type { Entity, ReplyOf } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { formatAge, formatBytes, formatCount, formatRoughly, plural } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { changeQuery, entityLink } from "../lib/route.ts";
import { Icon } from "../ui/icon.tsx";
import { Loading } from "../ui/states.tsx";
import { moveAmongRows } from "../ui/table.tsx";
import { Count } from "../ui/text.tsx";
import { CONCERN_TONES, ConcernBadge, EntityName } from "./columns.tsx";
import { useListQuery } from "./list-query.ts";
import { Figures } from "./overview.tsx";

type Overview = ReplyOf<"getOverview">;
type Counted = Exclude<Entity, { kind: "relay" }>;

/** The namespace's totals, and what is wrong in it. A refusal is left to the list below, which gets the same. */
export function Attention(): VNode | null {
  const { api } = useSession();
  const { value, error } = useLive([], (signal) => api.call("getOverview", {}, undefined, signal), {
    everyMs: SAMPLE_MS,
  });
  if (value === undefined) return error === undefined ? <Loading /> : null;
  const { active, deadLetter, rates, needingAttention, gravest, warnings } = value;
  const rate = (amount: number | undefined): VNode | string => (amount ? formatRoughly(amount) : <Count of={amount} />);
  const calm = warnings.length === 0 ? "Nothing needs attention" : "Nothing that is listed needs attention";
  return (
    <section class="card attention" aria-label="Attention">
      <header data-tone={needingAttention === 0 ? "good" : "warning"}>
        <Icon name={needingAttention === 0 ? "check" : "warning"} />
        <h2>{needingAttention === 0 ? calm : plural(needingAttention, "needs attention", "need attention")}</h2>
        <Tallies {...value} />
      </header>
      {gravest.length > 0 && (
        <ul onKeyDown={moveAmongRows}>
          {(gravest as Counted[]).map((entity) => (
            <Trouble key={entity.path} entity={entity} />
          ))}
        </ul>
      )}
      <Figures
        figures={[
          ["Active", <Count key="active" of={active} />],
          ["Dead letters", <Count key="dead" of={deadLetter} tone="bad" />],
          ["In/s", rate(rates?.inPerSecond)],
          ["Out/s", rate(rates?.outPerSecond)],
        ]}
      />
    </section>
  );
}

/** Each shows in the list below just those that it counts. */
function Tallies({ concerns, needingAttention }: Overview): VNode {
  const chosen = useListQuery().concern;
  const tally = (name: Concern | "any", title: string, count: number): VNode | false =>
    count > 0 && (
      <button
        key={name}
        type="button"
        class="filter-chip"
        data-tone={name === "any" ? undefined : CONCERN_TONES[name]}
        aria-pressed={name === chosen}
        onClick={() =>
          changeQuery({ concern: name === chosen ? "" : name, kind: "", contains: "", where: "", sort: "", order: "" })
        }
      >
        {title} <b>{formatCount(count)}</b>
      </button>
    );
  return (
    <div class="actions">
      {CONCERN_NAMES.map((name) => tally(name, CONCERNS[name], concerns[name]))}
      {tally("any", "All", needingAttention)}
    </div>
  );
}

function Trouble({ entity }: { readonly entity: Counted }): VNode {
  const nowMs = useSession().nowMs();
  const [gravest = "unavailable"] = entity.concerns;
  return (
    <li>
      <EntityName
        entity={entity}
        withTopic={true}
        href={entityLink(entity.path, gravest === "deadLetters" ? "dead-letters" : undefined)}
      />
      <ConcernBadge concern={gravest} />
      <small>{entity.concerns.map((concern) => explain(concern, entity, nowMs)).join(" · ")}</small>
    </li>
  );
}

function explain(concern: Concern, entity: Counted, nowMs: number): string {
  const { counts } = entity;
  if (counts === null) return "Its broker does not serve it";
  if (concern === "unavailable") return "Some partitions are not served";
  if (concern === "deadLetters") return plural(counts.deadLetter + counts.transferDeadLetter, "dead letter");
  if (concern !== "nearlyFull") {
    const age = formatAge(measureOf(entity, "oldestAge", nowMs) ?? 0);
    return `${formatCount(counts.active)} waiting, the oldest for ${age}`;
  }
  const limitMiB = entity.kind === "subscription" ? 0 : entity.settings.maxSizeInMegabytes * entity.containers.length;
  return `${formatBytes(counts.sizeBytes ?? 0)} of ${formatBytes(limitMiB * 2 ** 20)}`;
}
