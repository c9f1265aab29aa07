import type { VNode } from "preact";
import { formatAddress, parseAddress } from "../../src/model/paths.ts";
import { useSession } from "../app/session.ts";
import { useLive } from "../lib/live.ts";
import { Loaded } from "../ui/states.tsx";
import { Timeline, TraceGaps } from "./timeline.tsx";
import { TurnOnHistory } from "./turn-on.tsx";

const EVERY_MS = 5000;

/** For the drawer of a message in the entity at `path`. */
export function MessageTimeline({ path, messageId }: { readonly path: string; readonly messageId: string }): VNode {
  const { api } = useSession();
  const owner = formatAddress(parseAddress(path).entity, { ...parseAddress(path), subQueue: "main" });
  const live = useLive(
    [path, messageId],
    (signal) =>
      Promise.all([
        api.call("trace", { messageId }, undefined, signal),
        api.call("getMessageHistory", { path: owner }, undefined, signal),
      ]),
    { everyMs: EVERY_MS },
  );
  return (
    <section class="stack">
      <h3>Timeline</h3>
      <Loaded live={live}>
        {([story, { retentionMs }]) => (
          <>
            <TraceGaps trace={story} />
            {story.items.length > 0 && <Timeline events={story.items} />}
            {retentionMs === 0 ? (
              <>
                <p class="about">History is off here. With it on, all that happens from then on is recorded.</p>
                <TurnOnHistory path={path} />
              </>
            ) : (
              story.items.length === 0 && <p class="about">Nothing has been recorded of this message.</p>
            )}
          </>
        )}
      </Loaded>
    </section>
  );
}
