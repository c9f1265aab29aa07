import type { VNode } from "preact";
import { Button } from "../ui/button.tsx";
import { Dialog, openDialog, useClose } from "../ui/dialog.tsx";
import { Notice, Problem } from "../ui/states.tsx";
import { toast } from "../ui/toasts.tsx";

/** What the user can do about what was left undone. */
export interface Remedy {
  readonly label: string;
  readonly apply: () => void;
}

export interface Outcome {
  readonly title: string;
  /** Such as "Deleted 3 messages". Absent if no count is known. */
  readonly summary: string | undefined;
  /** It was neither stopped nor refused. */
  readonly isWhole: boolean;
  readonly notes: readonly string[];
  readonly remedy?: Remedy;
  readonly error?: unknown;
}

/** What went as asked gets a toast. Anything less stays on the screen until it has been read. */
export function showOutcome(outcome: Outcome): void {
  const { summary, isWhole, notes } = outcome;
  if (summary !== undefined && isWhole && notes.length === 0) toast(summary);
  else openDialog(<OutcomeDialog {...outcome} />);
}

function OutcomeDialog({ title, summary, notes, remedy, error }: Outcome): VNode {
  const close = useClose();
  const apply = (): void => {
    close();
    remedy?.apply();
  };
  return (
    <Dialog title={title}>
      <div class="dialog-body">
        {summary !== undefined && <p role="status">{summary}.</p>}
        {notes.map((note) => (
          <Notice key={note}>{note}</Notice>
        ))}
        <Problem error={error} />
      </div>
      <footer>
        <Button onClick={close}>Done</Button>
        {remedy && (
          <Button look="primary" onClick={apply}>
            {remedy.label}
          </Button>
        )}
      </footer>
    </Dialog>
  );
}
