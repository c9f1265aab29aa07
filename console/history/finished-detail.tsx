import type { VNode } from "preact";
import type { FoundInHistory as Finished, StoredMessage } from "../../src/api/types.ts";
import { LIMITS } from "../../src/model/limits.ts";
import { parseAddress } from "../../src/model/paths.ts";
import { useSession } from "../app/session.ts";
import { capitalized, formatMoment } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Contents } from "../messages/message-detail.tsx";
import { Dialog } from "../ui/dialog.tsx";
import { Notice, Problem } from "../ui/states.tsx";
import { Badge, type Tone } from "../ui/text.tsx";
import { EraseButton, ReplayButton } from "./history-actions.tsx";

const TONES: Readonly<Partial<Record<Finished["outcome"], Tone>>> = {
  completed: "good",
  forwarded: "info",
  expired: "warning",
  purged: "bad",
};

export function OutcomeBadge({ outcome }: Pick<Finished, "outcome">): VNode {
  return <Badge tone={TONES[outcome]}>{capitalized(outcome)}</Badge>;
}

export function FinishedDetail({ path, listed }: { readonly path: string; readonly listed: Finished }): VNode {
  const { api } = useSession();
  const { sequenceNumber, messageId, bodyTruncated } = listed.message;
  const selection = { sequenceNumbers: [sequenceNumber] };
  const loadWhole = async (signal: AbortSignal): Promise<StoredMessage | null> => {
    if (!bodyTruncated) return listed.message;
    const parameters = { path, limit: 1, maxBodyBytes: LIMITS.messageBytes };
    for await (const event of api.stream("searchHistory", parameters, selection, signal))
      if (event.type === "message") return event.message;
    return null;
  };
  const { value: whole, error } = useLive([], loadWhole, { everyMs: null });
  const message = whole ?? listed.message;
  const state = (
    <>
      <OutcomeBadge outcome={listed.outcome} /> {formatMoment(listed.finishedAtMs)}
    </>
  );
  return (
    <Dialog title={`Finished message ${sequenceNumber}`} shape="drawer">
      <div class="dialog-body">
        <Problem error={error} />
        {whole === null && <Notice>This message has left the history since it was listed.</Notice>}
        {message.bodyTruncated && <Notice>Only the start of the body has been loaded.</Notice>}
        <Contents message={message} path={path} state={state} />
      </div>
      <footer>
        <ReplayButton label="Replay" which={`message ${sequenceNumber}`} range={{ path }} selection={selection} />
        {messageId !== undefined && <EraseButton entities={[parseAddress(path).entity]} messageId={messageId} />}
      </footer>
    </Dialog>
  );
}
