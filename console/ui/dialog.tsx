import { type ComponentChildren, createContext, type VNode } from "preact";
import { useContext, useId, useLayoutEffect, useRef } from "preact/hooks";
import { route } from "../lib/route.ts";
import { Store, useStore } from "../lib/store.ts";
import { Button } from "./button.tsx";
import { dropRepeatedPresses } from "./repeated-presses.ts";

interface OpenDialog {
  readonly content: VNode;
  readonly close: () => void;
}

const stack = new Store<readonly OpenDialog[]>([]);
const Closing = createContext(() => {});

export function openDialog(content: VNode): void {
  const opened: OpenDialog = { content, close: () => stack.set(stack.value.filter((dialog) => dialog !== opened)) };
  stack.set([...stack.value, opened]);
}

export function closeDialogs(): void {
  stack.set([]);
}

route.subscribe(closeDialogs);
dropRepeatedPresses(() => stack.value);

/** Closes the dialog that the component is in. */
export function useClose(): () => void {
  return useContext(Closing);
}

export function DialogHost(): VNode {
  return (
    <>
      {useStore(stack).map((dialog) => (
        <Closing.Provider key={dialog} value={dialog.close}>
          {dialog.content}
        </Closing.Provider>
      ))}
    </>
  );
}

export interface DialogProps {
  readonly title: string;
  readonly shape?: "wide" | "drawer";
  /** What Escape and the Close button do, while the dialog must not simply close. */
  readonly onDismiss?: () => void;
  readonly children: ComponentChildren;
}

/** In order of preference. A question starts on Cancel, so that a stray Enter destroys nothing. */
const FIRST_FOCUS = [".dialog-body :is(input:not([type=radio]), textarea):enabled", "footer button"];

/** The browser's own modal dialog, which keeps the focus inside it and closes on Escape. */
export function Dialog({ title, shape, onDismiss, children }: DialogProps): VNode {
  const close = useClose();
  const element = useRef<HTMLDialogElement>(null);
  const titleId = useId();
  useLayoutEffect(() => {
    const dialog = element.current as HTMLDialogElement;
    const opener = document.activeElement as HTMLElement;
    dialog.showModal();
    const candidates =
      shape === "drawer" ? [] : FIRST_FOCUS.map((selector) => dialog.querySelector<HTMLElement>(selector));
    (candidates.find(Boolean) ?? dialog).focus();
    return () => queueMicrotask(() => document.activeElement === document.body && opener.focus());
  }, []);
  const onCancel = (event: Event): void => {
    if (onDismiss === undefined || event.target !== element.current || !event.cancelable) return;
    event.preventDefault();
    onDismiss();
  };
  // A browser lets a page refuse only one Escape in a row.
  const reopen = (): void => {
    element.current?.showModal();
    onDismiss?.();
  };
  return (
    <dialog
      ref={element}
      class="dialog"
      data-shape={shape}
      aria-labelledby={titleId}
      onCancel={onCancel}
      onClose={onDismiss ? reopen : close}
    >
      <header>
        <h2 id={titleId}>{title}</h2>
        <Button icon="close" label="Close" onClick={onDismiss ?? close} />
      </header>
      {children}
    </dialog>
  );
}
