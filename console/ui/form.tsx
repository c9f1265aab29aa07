import type { ComponentChildren, VNode } from "preact";
import { useRef, useState } from "preact/hooks";
import { isRefusal } from "../lib/errors.ts";
import { refresh } from "../lib/live.ts";
import { Button } from "./button.tsx";
import { Dialog, type DialogProps, openDialog, useClose } from "./dialog.tsx";
import { TextField } from "./fields.tsx";
import { ProgressBar, useWatch, type Watch } from "./progress.tsx";
import { Problem } from "./states.tsx";
import { toast } from "./toasts.tsx";
import { askToDiscard, useUnsavedWork } from "./unsaved-work.tsx";

export interface Submission {
  readonly isBusy: boolean;
  readonly error: unknown;
  readonly submit: (event: Event) => Promise<void>;
}

/** Runs a form's action once at a time, and keeps its refusal. The action may give a line that says what it did. */
export function useSubmission(action: () => Promise<string | null>): Submission {
  const [state, setState] = useState<{ isBusy: boolean; error: unknown }>({ isBusy: false, error: undefined });
  const submit = async (event: Event): Promise<void> => {
    event.preventDefault();
    if (state.isBusy) return;
    setState({ isBusy: true, error: undefined });
    try {
      const outcome = await action();
      if (outcome !== null) toast(outcome);
      setState({ isBusy: false, error: undefined });
      refresh();
    } catch (error) {
      setState({ isBusy: false, error });
      if (isRefusal(error, "preconditionFailed")) refresh();
    }
  };
  return { ...state, submit };
}

/** A tick or a choice is made again in a moment, so only typing counts as work. */
const TYPED_INTO = "textarea, input:not([type=checkbox], [type=radio])";

interface FormDialogProps extends DialogProps {
  /** The label of the button that submits. */
  readonly verb: string;
  readonly isDestructive?: boolean;
  readonly isReady?: boolean;
  /** For somebody who may look and not change. */
  readonly isReadOnly?: boolean;
  readonly action: (watch: Watch) => Promise<string | null>;
}

export function FormDialog(props: FormDialogProps): VNode {
  const { title, shape, verb, isDestructive, isReady = true, isReadOnly, action, children } = props;
  const close = useClose();
  const { run, steps, stop } = useWatch();
  // It is a ref because the action may go to another page before the dialog is drawn again.
  const isEdited = useRef(false);
  useUnsavedWork(() => isEdited.current);
  const { isBusy, error, submit } = useSubmission(async () => {
    const outcome = await run(action);
    isEdited.current = false;
    close();
    return outcome;
  });
  const noteEdit = ({ target }: Event): void => {
    isEdited.current ||= !isDestructive && (target as Element).matches(TYPED_INTO);
  };
  const dismiss = stop ?? ((): void => (isEdited.current ? askToDiscard(close) : close()));
  const submitOnControlEnter = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || !isReady) return;
    event.preventDefault();
    (event.currentTarget as HTMLFormElement).requestSubmit();
  };
  if (isReadOnly) {
    return (
      <Dialog title={title} shape={shape}>
        <div class="dialog-body">
          <fieldset class="look-only" disabled>
            {children}
          </fieldset>
        </div>
      </Dialog>
    );
  }
  return (
    <Dialog title={title} shape={shape} onDismiss={dismiss}>
      <form onSubmit={submit} onInput={noteEdit} onKeyDown={submitOnControlEnter} aria-busy={isBusy}>
        <div class="dialog-body">
          {children}
          {isBusy && steps !== null && <ProgressBar steps={steps} />}
        </div>
        <Problem error={error} />
        <footer>
          <Button onClick={dismiss}>Cancel</Button>
          <Button look={isDestructive ? "danger" : "primary"} disabled={!isReady}>
            {verb}
          </Button>
        </footer>
      </form>
    </Dialog>
  );
}

export interface Question extends Pick<FormDialogProps, "title" | "verb" | "action"> {
  readonly consequence: ComponentChildren;
  /** What must be typed first, where much would be lost. */
  readonly name?: string;
}

/** Asks before something that cannot be undone. */
export function askFirst(question: Question): void {
  openDialog(<QuestionDialog {...question} />);
}

function QuestionDialog({ consequence, name, ...form }: Question): VNode {
  const [typed, setTyped] = useState("");
  return (
    <FormDialog {...form} isDestructive isReady={typed === (name ?? "")}>
      <p>{consequence}</p>
      {name !== undefined && <TextField label={`Type ${name} to confirm`} value={typed} onChange={setTyped} />}
    </FormDialog>
  );
}
