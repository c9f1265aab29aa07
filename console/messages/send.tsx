import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { OperationsClient } from "../../src/api/client.ts";
import { dropNotes, NONE_SENT, withReply } from "../../src/api/outcome-notes.ts";
import type { Message, Queue, ReplyOf, StoredMessage, Subscription, Topic } from "../../src/api/types.ts";
import { disabledForSending } from "../../src/model/access.ts";
import { useSession } from "../app/session.ts";
import { isRefusal } from "../lib/errors.ts";
import { formatCount, formatMoment, plural } from "../lib/format.ts";
import { refresh, useLive } from "../lib/live.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { NumberField } from "../ui/fields.tsx";
import { FormDialog } from "../ui/form.tsx";
import { type Draft, draftOf, EMPTY_DRAFT, messageOf } from "./draft.ts";
import { MessageFields } from "./message-fields.tsx";
import { type Remedy, showOutcome } from "./outcome.tsx";

export type Holder = Queue | Topic | Subscription;

const MAX_COPIES = 1000;

/** A subscription is sent to through its topic. */
export function targetOf(entity: Holder): string {
  return entity.kind === "subscription" ? entity.topic : entity.path;
}

export function takesMessages({ path, settings }: Holder): boolean {
  return disabledForSending(path, settings.status) === null;
}

function needsSession({ settings }: Holder): boolean {
  return "requiresSession" in settings && settings.requiresSession;
}

export function useMaySend(entity: Holder): boolean {
  const { api, may } = useSession();
  const path = targetOf(entity);
  const isAllowed = may("send", path);
  const asksTopic = isAllowed && entity.kind === "subscription" && may("getEntity", path);
  const { value: topic } = useLive([path, asksTopic], async (signal) =>
    asksTopic ? api.call("getEntity", { path }, undefined, signal) : null,
  );
  const target = entity.kind === "subscription" ? topic : entity;
  // While its topic is not known, the server's refusal will do.
  return isAllowed && (!target || target.kind === "relay" || takesMessages(target));
}

export function SendButton({ entity }: { readonly entity: Holder }): VNode | null {
  if (!useMaySend(entity)) return null;
  return (
    <Button
      look="primary"
      icon="send"
      shortcut="s"
      onClick={() => openDialog(<SendDialog entity={entity} start={EMPTY_DRAFT} />)}
    >
      {entity.kind === "subscription" ? "Send to topic" : "Send"}
    </Button>
  );
}

export function SendDialog({ entity, start }: { readonly entity: Holder; readonly start: Draft }): VNode {
  const { api, nowMs } = useSession();
  const [draft, setDraft] = useState(start);
  const [copies, setCopies] = useState(1);
  const path = targetOf(entity);
  /** Throws only if nothing was sent, so that the form stays as it is. */
  const send = async (message: Message, count: number, stop?: AbortSignal): Promise<null> => {
    let counts = NONE_SENT;
    let error: unknown;
    try {
      for await (const reply of sendCopies(api, path, message, count)) {
        counts = withReply(counts, reply);
        if (stop?.aborted) break;
      }
    } catch (caught) {
      if (counts === NONE_SENT) throw caught;
      error = caught;
    }
    const { stored, duplicates, unrouted } = counts;
    const isWhole = stored === count;
    const what = isWhole
      ? `Sent ${plural(count, "message")}`
      : `Stored ${formatCount(stored)} of ${plural(count, "message")}`;
    showOutcome({
      title: isWhole ? "Sent" : stored === 0 ? "Nothing was stored" : "Not all were stored",
      summary: what + (stored > 0 ? dueOf(draft, nowMs()) : ""),
      isWhole,
      notes: dropNotes(counts),
      remedy: duplicates > 0 ? withNewIds(message, duplicates) : unrouted > 0 ? backToForm : undefined,
      error,
    });
    return null;
  };
  const withNewIds = (message: Message, count: number): Remedy => ({
    label: count === 1 ? "Send it with a new ID" : `Send ${formatCount(count)} with new IDs`,
    apply: () =>
      send({ ...message, messageId: undefined }, count).then(refresh, (error: unknown) =>
        showOutcome({ title: "Failed", summary: undefined, isWhole: false, notes: [], error }),
      ),
  });
  const backToForm: Remedy = {
    label: "Edit the message",
    apply: () => openDialog(<SendDialog entity={entity} start={draft} />),
  };
  return (
    <FormDialog
      title={`Send to ${path}`}
      shape="wide"
      verb="Send"
      action={({ signal }) => send(messageOf(draft), copies, signal)}
    >
      <MessageFields hasBody needsSession={needsSession(entity)} draft={draft} onChange={setDraft} />
      <div class="fields">
        <NumberField label="Copies" max={MAX_COPIES} value={copies} onChange={setCopies} />
      </div>
    </FormDialog>
  );
}

/** Copies with ids of their own may belong to different partitions, and a batch must keep to one. */
async function* sendCopies(
  api: OperationsClient,
  path: string,
  message: Message,
  copies: number,
): AsyncGenerator<ReplyOf<"send">> {
  try {
    yield await api.call("send", { path }, { messages: Array(copies).fill(message) });
  } catch (error) {
    if (copies === 1 || !isRefusal(error, "notAllowed")) throw error;
    for (let sent = 0; sent < copies; sent++) yield await api.call("send", { path }, { messages: [message] });
  }
}

function dueOf({ scheduledAtMs = 0 }: Draft, nowMs: number): string {
  return scheduledAtMs > nowMs ? `, due ${formatMoment(scheduledAtMs)}` : "";
}

interface ResubmitEditedProps {
  readonly entity: Holder;
  /** That of the dead-letter queue. */
  readonly path: string;
  readonly message: StoredMessage;
}

export function ResubmitEditedDialog({ entity, path, message }: ResubmitEditedProps): VNode {
  const { api, nowMs } = useSession();
  const [draft, setDraft] = useState(() => draftOf(message));
  const { sequenceNumber } = message;
  const resubmit = async (): Promise<string> => {
    await api.call("resubmitEdited", { path, sequenceNumber }, { message: messageOf(draft) });
    return `Resubmitted 1 message${dueOf(draft, nowMs())}`;
  };
  return (
    <FormDialog title={`Edit and resubmit message ${sequenceNumber}`} shape="wide" verb="Resubmit" action={resubmit}>
      <p>The edited message goes back to {entity.name}, and the original leaves the dead-letter queue.</p>
      <MessageFields hasBody needsSession={needsSession(entity)} draft={draft} onChange={setDraft} />
    </FormDialog>
  );
}
