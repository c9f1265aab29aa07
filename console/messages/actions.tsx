/** What can be done to a selection of messages, be it one, those that are ticked or all that match. */

import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import type { OperationsClient } from "../../src/api/client.ts";
import { leftAloneNotes } from "../../src/api/outcome-notes.ts";
import type { MessageState, Selection } from "../../src/api/types.ts";
import { parseAddress } from "../../src/model/paths.ts";
import { useSession } from "../app/session.ts";
import { saveFile } from "../lib/files.ts";
import { plural } from "../lib/format.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { TextField } from "../ui/fields.tsx";
import { FormDialog } from "../ui/form.tsx";
import { type LongOperation, startFromQuestion, startOperation, type Tally } from "./long-operation.tsx";
import { SelectionCount } from "./selection-count.tsx";
import type { Holder } from "./send.tsx";

export interface Source {
  readonly entity: Holder;
  /** That of the entity, or of one of its dead-letter queues. */
  readonly path: string;
}

interface ActionsProps extends Source {
  readonly selection: Selection;
  /** Those that the selected messages are in. Absent if they may be in any. */
  readonly states?: readonly MessageState[];
  /** An action's button has been pressed. */
  readonly onAsk?: () => void;
  readonly onBegin?: () => void;
}

const WAITING: readonly MessageState[] = ["scheduled", "deferred", "retrying"];

/** Such as "all deferred messages whose body contains “x”". */
export function describeSelection(
  { sequenceNumbers, state, sessionId, reason, text, filter }: Selection,
  noun: string,
): string {
  if (sequenceNumbers?.length === 1) return `${noun} ${sequenceNumbers[0]}`;
  if (sequenceNumbers !== undefined) return `the ${plural(sequenceNumbers.length, noun)} that you ticked`;
  const words = [
    "all",
    state,
    `${noun}s`,
    sessionId !== undefined && `of the session “${sessionId}”`,
    reason !== undefined && (reason === null ? "without a reason" : `with the reason “${reason}”`),
    text && `whose body contains “${text}”`,
    filter && `where ${filter}`,
  ];
  return words.filter(Boolean).join(" ");
}

export function MessageActions(props: ActionsProps): VNode {
  const { entity, path, selection, states, onAsk } = props;
  const { api, may } = useSession();
  const isDeadLetters = path !== entity.path;
  const which = describeSelection(selection, isDeadLetters ? "dead letter" : "message");
  const isChosen = selection.sequenceNumbers !== undefined;
  const canChange = may("purge", path) && (states?.some((state) => state !== "locked") ?? true);
  const canDeliverNow = may("deliverNow", path) && states?.some((state) => WAITING.includes(state));
  const canDeadLetter = !isDeadLetters && entity.kind !== "topic" && Object.values(selection).some(Boolean);
  const show = (dialog: VNode) => (): void => {
    onAsk?.();
    openDialog(dialog);
  };
  const ask = (
    name: "purge" | "resubmit" | "deliverNow",
    verb: string,
    doing: string,
    done: string,
    question: string,
  ) =>
    show(
      <ChangeDialog
        {...props}
        {...{ verb, doing, done, question }}
        isDestructive={name === "purge"}
        run={(stop) => api.stoppable(name, { path }, selection, stop)}
      />,
    );
  const save = (): void => {
    onAsk?.();
    startOperation(exportOf(api, path, selection));
  };
  const removal = isChosen ? "Delete" : "Purge";
  const others = entity.kind === "subscription" ? " No other subscription gets a copy." : "";
  const wasInTransfer = parseAddress(path).subQueue === "transferDeadLetter";
  const onward = wasInTransfer ? ` What was only sent via ${entity.name} goes on to its destination instead.` : "";
  const all = isChosen ? "" : " all";
  return (
    <>
      {canChange && isDeadLetters && (
        <Button
          icon="redo"
          onClick={ask(
            "resubmit",
            "Resubmit",
            "Resubmitting",
            "Resubmitted",
            `This moves ${which} back to ${entity.name}.${others}${onward}`,
          )}
        >
          Resubmit{all}
        </Button>
      )}
      {canDeliverNow && (
        <Button
          icon="bolt"
          onClick={ask("deliverNow", "Deliver now", "Delivering", "Activated", `This ends the wait of ${which}.`)}
        >
          Deliver{all} now
        </Button>
      )}
      {canChange && canDeadLetter && (
        <Button icon="ban" onClick={show(<DeadLetterDialog {...props} which={which} />)}>
          Dead-letter{all}
        </Button>
      )}
      <Button icon="download" onClick={save}>
        Export
      </Button>
      {canChange && (
        <Button
          icon="trash"
          onClick={ask(
            "purge",
            removal,
            "Deleting",
            "Deleted",
            `This deletes ${which} from ${entity.name}, and cannot be undone.`,
          )}
        >
          {removal}
        </Button>
      )}
    </>
  );
}

interface ChangeDialogProps extends ActionsProps, Pick<LongOperation<Tally>, "doing" | "done" | "run"> {
  readonly verb: string;
  readonly question: string;
  readonly isDestructive?: boolean;
  readonly children?: ComponentChildren;
}

function ChangeDialog(props: ChangeDialogProps): VNode {
  const { path, selection, verb, question, isDestructive, doing, done, run, onBegin, children } = props;
  const { api } = useSession();
  const [isValid, setIsValid] = useState(true);
  const chosen = selection.sequenceNumbers;
  const notes = (last: Tally): string[] => leftAloneNotes(last, last.type === "done" ? chosen?.length : 0);
  const begin = (): Promise<null> => {
    onBegin?.();
    return startFromQuestion({ doing, done, run, notes });
  };
  return (
    <FormDialog title={`${verb}?`} verb={verb} isDestructive={isDestructive} isReady={isValid} action={begin}>
      <p>{question}</p>
      {chosen === undefined && (
        <SelectionCount
          count={(signal) => api.stream("countMessages", { path }, selection, signal)}
          onInvalid={() => setIsValid(false)}
        />
      )}
      {children}
    </FormDialog>
  );
}

function DeadLetterDialog({ which, ...props }: ActionsProps & { readonly which: string }): VNode {
  const { api } = useSession();
  const [reason, setReason] = useState("DeadLetteredByOperator");
  const [description, setDescription] = useState("");
  const parameters = { path: props.path, deadLetterReason: reason, deadLetterDescription: description || undefined };
  return (
    <ChangeDialog
      {...props}
      verb="Dead-letter"
      doing="Dead-lettering"
      done="Dead-lettered"
      question={`This moves ${which} to the dead-letter queue.`}
      run={(stop) => api.stoppable("deadLetter", parameters, props.selection, stop)}
    >
      <TextField label="Reason" required value={reason} onChange={setReason} />
      <TextField label="Description" value={description} onChange={setDescription} />
    </ChangeDialog>
  );
}

/** Only a whole export is saved. Pages are kept as blobs, which a browser may put on disk. */
function exportOf(api: OperationsClient, path: string, selection: Selection): LongOperation<Tally> {
  return {
    doing: "Exporting",
    done: "Exported",
    async *run(stop) {
      const pages: Blob[] = [];
      const lines: string[] = [];
      for await (const event of api.stoppable("exportMessages", { path }, selection, stop)) {
        if (event.type === "message") {
          lines.push(`${JSON.stringify(event.message)}\n`);
          continue;
        }
        pages.push(new Blob(lines.splice(0)));
        if (event.type === "done") saveFile(`${path}.jsonl`, pages);
        yield { ...event, changed: event.type === "done" ? event.matched : 0 };
      }
    },
    notes({ type, matched }) {
      if (type !== "done") return ["No file was saved, because it would not have been whole."];
      const goneCount = (selection.sequenceNumbers?.length ?? matched) - matched;
      return goneCount > 0 ? [`Left out: ${plural(goneCount, "message")} that had gone.`] : [];
    },
  };
}
