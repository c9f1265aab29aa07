import type { VNode } from "preact";
import type { OperationsClient } from "../../src/api/client.ts";
import type { Status } from "../../src/api/types.ts";
import { problemsOf } from "../../src/api/unit-problems.ts";
import { describeError } from "../lib/errors.ts";
import { refresh, useLive } from "../lib/live.ts";
import { staleSince } from "../lib/staleness.ts";
import { useStore } from "../lib/store.ts";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Badge } from "../ui/text.tsx";
import { toast } from "../ui/toasts.tsx";
import { Diagram } from "./diagram.tsx";
import { Moves, StoreMoves } from "./moves.tsx";
import { SetAside } from "./set-aside.tsx";
import { withUnit } from "./with-unit.tsx";

function Health(status: Status): VNode {
  const isStale = useStore(staleSince) !== null;
  const problems = problemsOf(status);
  const isServed = status.containers.every(({ owner }) => owner !== null);
  if (isStale) return <Badge tone="warning">The unit's state is not known</Badge>;
  return (
    <>
      {isServed && (
        <Badge tone={problems.length === 0 ? "good" : undefined}>
          All {status.containers.length} containers are served
        </Badge>
      )}
      {problems.map((problem) => (
        <Badge key={problem} tone="bad">
          {problem}
        </Badge>
      ))}
    </>
  );
}

function forget(api: OperationsClient, id: string): void {
  api.call("forgetNode", { id }).then(refresh, (error: unknown) => toast(describeError(error), "warning"));
}

export const MapPage = withUnit(({ api }) => {
  const live = useLive([], (signal) => api.call("getStatus", {}, undefined, signal), { everyMs: 500 });
  return (
    <Page
      title="Map"
      about="Entities live in containers. Each container has one broker at a time, and keeps its messages in one store."
      actions={
        <span class="actions" role="status">
          {live.value && <Health {...live.value} />}
        </span>
      }
    >
      <Loaded live={live}>
        {(status) => (
          <>
            <SetAside {...status} />
            <Diagram status={status} onForget={(id) => forget(api, id)} />
            <StoreMoves {...status} />
            <Moves {...status} />
          </>
        )}
      </Loaded>
    </Page>
  );
});
