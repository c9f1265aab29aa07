/** What was typed and not saved is dropped only after a question: by a dialog, a link, Back or a reload. */

import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { guardLeaving } from "../lib/route.ts";
import { Button } from "./button.tsx";
import { Dialog, openDialog, useClose } from "./dialog.tsx";

const unsaved = new Set<{ readonly current: () => boolean }>();
/** The address has already changed, and the page asks whether to follow it. */
let isAsking = false;

export function useUnsavedWork(isUnsaved: () => boolean): void {
  const latest = useRef(isUnsaved);
  latest.current = isUnsaved;
  useLayoutEffect(() => {
    unsaved.add(latest);
    return () => void unsaved.delete(latest);
  }, []);
}

function hasUnsavedWork(): boolean {
  return [...unsaved].some(({ current }) => current());
}

/** For a page that is about to be left because what it edits has been deleted. */
export function forgetUnsavedWork(): void {
  unsaved.clear();
}

export function askToDiscard(onDiscard: () => void, onKeep?: () => void): void {
  openDialog(<DiscardDialog onDiscard={onDiscard} onKeep={onKeep} />);
}

export function unlessWorkIsKept(leave: () => void): void {
  if (hasUnsavedWork()) askToDiscard(leave);
  else leave();
}

function DiscardDialog({ onDiscard, onKeep }: { readonly onDiscard: () => void; readonly onKeep?: () => void }): VNode {
  const close = useClose();
  const answer = (then?: () => void) => (): void => {
    close();
    then?.();
  };
  return (
    <Dialog title="Discard your changes?" onDismiss={answer(onKeep)}>
      <div class="dialog-body">
        <p>What you have entered has not been saved or sent.</p>
      </div>
      <footer>
        <Button onClick={answer(onKeep)}>Keep editing</Button>
        <Button look="danger" onClick={answer(onDiscard)}>
          Discard
        </Button>
      </footer>
    </Dialog>
  );
}

guardLeaving((from, follow) => {
  const wasAsking = isAsking;
  isAsking = hasUnsavedWork();
  if (!isAsking) return follow();
  if (wasAsking) return;
  const answer = (then: () => void) => (): void => {
    isAsking = false;
    then();
  };
  askToDiscard(
    answer(follow),
    answer(() => history.pushState(null, "", from)),
  );
});
addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
