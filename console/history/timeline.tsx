import type { VNode } from "preact";
import { describeEvent } from "../../src/api/history-text.ts";
import type { ReplyOf, TraceEvent } from "../../src/api/types.ts";
import { formatAddress, parseAddress } from "../../src/model/paths.ts";
import { formatMoment, formatSpan } from "../lib/format.ts";
import { entityLink } from "../lib/route.ts";
import { Notice } from "../ui/states.tsx";
import type { Tone } from "../ui/text.tsx";

const TONES: Readonly<Partial<Record<TraceEvent["kind"], Tone>>> = {
  sent: "info",
  replayed: "info",
  resubmitted: "info",
  completed: "good",
  duplicate: "warning",
  unmatched: "warning",
  abandoned: "warning",
  lockLost: "warning",
  cancelled: "warning",
  deadLettered: "bad",
  expired: "bad",
  purged: "bad",
};

const timeOfDay = new Intl.DateTimeFormat(undefined, {
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  fractionalSecondDigits: 3,
  hourCycle: "h23",
});
const day = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

/** A link to a queue, topic or subscription, or to its dead letters. */
export function PlaceLink({ path, tab }: { readonly path: string; readonly tab?: string }): VNode {
  const { entity, subscription, subQueue } = parseAddress(path);
  const owner = formatAddress(entity, { subscription, subQueue: "main" });
  const parts = [entity, subscription, subQueue !== "main" && "dead letters"].filter(Boolean);
  return <a href={entityLink(owner, subQueue === "main" ? tab : "dead-letters")}>{parts.join(" / ")}</a>;
}

export function Timeline({ events }: { readonly events: readonly TraceEvent[] }): VNode {
  return (
    <ol class="timeline" aria-label="Timeline">
      {events.map((event, index) => {
        const { atMs, kind, path, sequenceNumber } = event;
        const beforeMs = events[index - 1]?.atMs;
        const isNewDay = beforeMs === undefined || day.format(beforeMs) !== day.format(atMs);
        return (
          <li key={index} data-tone={TONES[kind]}>
            <time title={formatMoment(atMs)}>
              {timeOfDay.format(atMs)}
              <small>{isNewDay ? day.format(atMs) : atMs > beforeMs && `+${formatSpan(atMs - beforeMs)}`}</small>
            </time>
            <div>
              <p>{describeEvent(event)}</p>
              <small>
                <PlaceLink path={path} />
                {sequenceNumber !== null && ` · no. ${sequenceNumber}`}
              </small>
            </div>
          </li>
        );
      })}
    </ol>
  );
}

/** Why a trace may not be the whole story. */
export function TraceGaps({ trace }: { readonly trace: ReplyOf<"trace"> }): VNode {
  const [first, ...others] = trace.unreachable;
  return (
    <>
      {trace.truncated && <Notice>There are more events than are shown.</Notice>}
      {first && (
        <Notice>
          {first.path}
          {others.length > 0 && ` and ${others.length} more`} could not be searched. {first.reason}
        </Notice>
      )}
    </>
  );
}
