import type { VNode } from "preact";
import type { MessageState, StoredMessage } from "../../src/api/types.ts";
import { Holder } from "../access/holder.tsx";
import { useSession } from "../app/session.ts";
import { MessageTimeline } from "../history/message-timeline.tsx";
import { isRefusal } from "../lib/errors.ts";
import { capitalized, formatBytes, formatMoment, formatRelative } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { RuleTester } from "../rules/rule-tester.tsx";
import { Button } from "../ui/button.tsx";
import { Dialog, openDialog, useClose } from "../ui/dialog.tsx";
import { Loading, Notice, Problem } from "../ui/states.tsx";
import { Badge, type Fact, Facts, type Tone } from "../ui/text.tsx";
import { MessageActions, type Source } from "./actions.tsx";
import { Body } from "./body.tsx";
import { copyOf, draftOf, rowOf, TEXT_FIELD_NAMES, TEXT_FIELDS } from "./draft.ts";
import { ResubmitEditedDialog, SendDialog, useMaySend } from "./send.tsx";

const STATE_TONES: Readonly<Record<MessageState, Tone | undefined>> = {
  active: "good",
  locked: "warning",
  scheduled: "info",
  deferred: undefined,
  retrying: "warning",
};

export function StateBadge({ state }: { readonly state: MessageState }): VNode {
  return <Badge tone={STATE_TONES[state]}>{capitalized(state)}</Badge>;
}

export function Standing({ entity, path, message }: MessageProps): VNode {
  return path === entity.path ? <StateBadge state={message.state} /> : <Badge tone="bad">Dead-lettered</Badge>;
}

export function reasonOf({ applicationProperties }: StoredMessage): string {
  return rowOf("", applicationProperties?.DeadLetterReason ?? null).text;
}

/** The message as it was listed, until the whole of it has been loaded, with the encoding that an exact copy needs. */
export function MessageDetail({ listed, ...source }: Source & { readonly listed: StoredMessage }): VNode {
  const { api } = useSession();
  const { path } = source;
  const { sequenceNumber } = listed;
  const load = (signal: AbortSignal): Promise<StoredMessage | null> =>
    api.call("getMessage", { path, sequenceNumber, exact: true }, undefined, signal).catch((error: unknown) => {
      if (isRefusal(error, "messageNotFound")) return null;
      throw error;
    });
  const { value: loaded, error } = useLive([], load, { everyMs: null });
  const message = loaded ?? listed;
  return (
    <Dialog title={`Message ${sequenceNumber}`} shape="drawer">
      <div class="dialog-body">
        <Problem error={error} />
        {loaded === null && <Notice>This message has gone since it was listed.</Notice>}
        {message.bodyTruncated && <Notice>Only the start of the body has been loaded.</Notice>}
        <Contents message={message} path={path} state={<Standing {...source} message={message} />} />
      </div>
      {loaded === undefined && error === undefined && (
        <footer>
          <Loading />
        </footer>
      )}
      {loaded && <Footer {...source} message={loaded} />}
      {loaded === null && !listed.bodyTruncated && !listed.bodyKind && (
        <footer>
          <SendCopyButton {...source} message={listed} />
        </footer>
      )}
    </Dialog>
  );
}

interface ContentsProps {
  readonly message: StoredMessage;
  readonly path: string;
  readonly state: VNode;
}

export function Contents({ message, path, state }: ContentsProps): VNode {
  const { nowMs } = useSession();
  const when = (atMs: number | null): string | null =>
    atMs === null ? null : `${formatMoment(atMs)} (${formatRelative(atMs, nowMs())})`;
  const { lock, applicationProperties = {} } = message;
  const facts: Fact[] = [
    ["State", state],
    ["Died", when(message.deadLetteredAtMs ?? null)],
    ["Locked by", lock && <Holder lock={lock} />],
    ["Lock ends", when(lock?.untilMs ?? null)],
    ["Due", when(message.dueAtMs)],
    ...TEXT_FIELD_NAMES.map((name): Fact => [TEXT_FIELDS[name], message[name]]),
    ["Enqueued", when(message.enqueuedAtMs)],
    ["Expires", when(message.expiresAtMs)],
    ["Failed deliveries", message.deliveryCount],
    ["Size", formatBytes(message.sizeBytes)],
  ];
  const properties = Object.entries(applicationProperties).map(([name, value]): Fact => {
    const { type, text } = rowOf(name, value);
    return [
      name,
      <>
        <bdi>{text}</bdi> <small>{type}</small>
      </>,
    ];
  });
  return (
    <>
      <Body {...message} name={`message-${message.sequenceNumber}`} />
      {properties.length > 0 && (
        <section>
          <h3>Application properties</h3>
          <Facts facts={properties} />
        </section>
      )}
      <section>
        <h3>System properties</h3>
        <Facts facts={facts} />
      </section>
      {message.messageId !== undefined && <MessageTimeline path={path} messageId={message.messageId} />}
    </>
  );
}

type MessageProps = Source & { readonly message: StoredMessage };

function useReplaceWith(): (dialog: VNode) => () => void {
  const close = useClose();
  return (dialog) => () => {
    close();
    openDialog(dialog);
  };
}

function SendCopyButton({ entity, path, message }: MessageProps): VNode | null {
  const replaceWith = useReplaceWith();
  if (!useMaySend(entity) || path !== entity.path) return null;
  return (
    <Button icon="send" onClick={replaceWith(<SendDialog entity={entity} start={copyOf(message)} />)}>
      Send a copy
    </Button>
  );
}

function Footer({ entity, path, message }: MessageProps): VNode {
  const replaceWith = useReplaceWith();
  const mayChange = useSession().may("resubmitEdited", path);
  const isLocked = message.state === "locked";
  const explanation = (
    <Dialog title={`Why message ${message.sequenceNumber} matches`} shape="wide">
      <div class="dialog-body">
        <p class="about">By today's rules, and with any changes that a rule's action has made to it.</p>
        <RuleTester path={entity.path} start={draftOf(message)} />
      </div>
    </Dialog>
  );
  return (
    <footer>
      {isLocked && mayChange && <small>A receiver holds it, so it cannot be changed.</small>}
      <SendCopyButton entity={entity} path={path} message={message} />
      {path !== entity.path && !isLocked && mayChange && (
        <Button
          icon="edit"
          onClick={replaceWith(<ResubmitEditedDialog entity={entity} path={path} message={message} />)}
        >
          Edit and resubmit
        </Button>
      )}
      {entity.kind === "subscription" && (
        <Button icon="filter" onClick={() => openDialog(explanation)}>
          Why it matched
        </Button>
      )}
      <MessageActions
        entity={entity}
        path={path}
        selection={{ sequenceNumbers: [message.sequenceNumber] }}
        states={[message.state]}
      />
    </footer>
  );
}
