import type { VNode } from "preact";
import { useSession } from "../app/session.ts";
import { formatBytes, formatRelative, formatSpan } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { entityLink, linkTo } from "../lib/route.ts";
import type { Holder } from "../messages/send.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { FinishedMessages } from "./finished-messages.tsx";
import { TurnOnHistory } from "./turn-on.tsx";

export function HistoryTab({ entity }: { readonly entity: Holder }): VNode {
  const { api, nowMs } = useSession();
  const { path } = entity;
  const owner = entity.kind === "subscription" ? entity.topic : path;
  const live = useLive([path], (signal) => api.call("getMessageHistory", { path }, undefined, signal));
  return (
    <Loaded live={live}>
      {({ retentionMs, bytes, maxBytes, oldestAtMs }) =>
        retentionMs === 0 ? (
          <div class="card">
            <Empty icon="history" title="History is off" action={<TurnOnHistory path={path} />}>
              With history, each message has a timeline, and finished ones can be searched and replayed. It begins when
              you turn it on.
            </Empty>
          </div>
        ) : (
          <>
            {entity.kind === "topic" ? (
              <div class="card">
                <Empty icon="history" title="History is on" action={<a href={linkTo(["trace"])}>Trace a message</a>}>
                  Finished messages are under History in each subscription.
                </Empty>
              </div>
            ) : (
              <FinishedMessages path={path} />
            )}
            <small class="history-note">
              {owner} keeps its history for {formatSpan(retentionMs)}, and uses {formatBytes(bytes)} of{" "}
              {formatBytes(maxBytes)}.
              {oldestAtMs !== null && ` The oldest is from ${formatRelative(oldestAtMs, nowMs())}.`}{" "}
              <a href={entityLink(owner, "settings")}>Settings</a>
            </small>
          </>
        )
      }
    </Loaded>
  );
}
