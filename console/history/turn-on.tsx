import type { VNode } from "preact";
import { parseAddress } from "../../src/model/paths.ts";
import { useSession } from "../app/session.ts";
import { Button } from "../ui/button.tsx";
import { useSubmission } from "../ui/form.tsx";
import { Problem } from "../ui/states.tsx";

const DAYS = 7;

/** A subscription's history is that of its topic. */
export function TurnOnHistory({ path }: { readonly path: string }): VNode {
  const { api, may } = useSession();
  const { entity, subscription } = parseAddress(path);
  const { submit, isBusy, error } = useSubmission(async () => {
    await api.call("updateEntity", { path: entity }, { settings: { historyMs: DAYS * 86_400_000 } });
    return `${entity} now keeps its history for ${DAYS} days`;
  });
  if (!may("updateEntity", entity)) return <small>Turning it on needs the Manage right.</small>;
  return (
    <form onSubmit={submit}>
      <Button look="primary" icon="history" disabled={isBusy}>
        Turn history on{subscription !== null && " for its topic"}
      </Button>
      <Problem error={error} />
    </form>
  );
}
