import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ParametersOf, Selection } from "../../src/api/types.ts";
import { parseAddress } from "../../src/model/paths.ts";
import { useSession } from "../app/session.ts";
import { plural } from "../lib/format.ts";
import { startFromQuestion } from "../messages/long-operation.tsx";
import { showOutcome } from "../messages/outcome.tsx";
import { SelectionCount } from "../messages/selection-count.tsx";
import { Button } from "../ui/button.tsx";
import { closeDialogs, openDialog } from "../ui/dialog.tsx";
import { askFirst, FormDialog } from "../ui/form.tsx";

interface ReplayProps {
  readonly label: string;
  /** Such as "message 7". */
  readonly which: string;
  readonly range: ParametersOf<"replay">;
  readonly selection: Selection;
  readonly onAsk?: () => void;
  readonly onBegin?: () => void;
}

export function ReplayButton(props: ReplayProps): VNode | null {
  if (!useSession().may("replay", props.range.path)) return null;
  const ask = (): void => {
    props.onAsk?.();
    openDialog(<ReplayDialog {...props} />);
  };
  return (
    <Button icon="redo" onClick={ask}>
      {props.label}
    </Button>
  );
}

function ReplayDialog({ which, range, selection, onBegin }: ReplayProps): VNode {
  const { api } = useSession();
  const [isValid, setIsValid] = useState(true);
  const { entity, subscription } = parseAddress(range.path);
  const begin = (): Promise<null> => {
    onBegin?.();
    return startFromQuestion({
      doing: "Replaying",
      done: "Replayed",
      run: (stop) => api.stoppable("replay", range, selection, stop),
      notes: ({ type, changed }) => {
        const gone = type === "done" ? (selection.sequenceNumbers?.length ?? 0) - changed : 0;
        return gone > 0 ? [`${plural(gone, "message")} could no longer be found in the history.`] : [];
      },
    });
  };
  return (
    <FormDialog title="Replay?" isReady={isValid} verb="Replay" action={begin}>
      <p>
        This sends {which} to {subscription ?? entity} again, as new. Its receivers will process them once more.
        {subscription !== null && " No other subscription gets a copy."}
      </p>
      {selection.sequenceNumbers === undefined && (
        <SelectionCount
          count={(signal) => api.stream("countHistory", range, selection, signal)}
          onInvalid={() => setIsValid(false)}
        />
      )}
    </FormDialog>
  );
}

interface EraseProps {
  /** Queues and topics. */
  readonly entities: readonly string[];
  readonly messageId: string;
}

export function EraseButton({ entities, messageId }: EraseProps): VNode | null {
  const { api, may } = useSession();
  if (!entities.every((path) => may("eraseHistory", path))) return null;
  const erase = async (): Promise<null> => {
    let [erased, events, waiting] = [0, 0, 0];
    for (const path of entities) {
      const reply = await api.call("eraseHistory", { path }, { messageId });
      erased += reply.erased;
      events += reply.events;
      waiting += reply.waiting;
    }
    closeDialogs();
    const stillThere = `${plural(waiting, "copy is", "copies are")} still waiting. What waits is left alone, with its events: delete it, then erase again.`;
    showOutcome({
      title: "Finished",
      summary: `Erased ${plural(events, "event")} and ${plural(erased, "kept message")}`,
      isWhole: true,
      notes: waiting > 0 ? [stillThere] : [],
      error: undefined,
    });
    return null;
  };
  const consequence = `This erases the events and the kept body of every message with the ID “${messageId}” from the history of ${entities.join(", ")}. It cannot be undone.`;
  return (
    <Button icon="trash" onClick={() => askFirst({ title: "Erase?", verb: "Erase", consequence, action: erase })}>
      Erase
    </Button>
  );
}
