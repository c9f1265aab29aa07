/** An element names its keys in `data-shortcut`, so a shortcut works just where its control is on the page. */

import type { VNode } from "preact";
import { Dialog } from "../ui/dialog.tsx";
import { Facts } from "../ui/text.tsx";
import { SECTIONS } from "./sections.tsx";
import { useSession } from "./session.ts";

const CONTROL = /Mac|iPhone|iPad/.test(navigator.userAgent) ? "⌘" : "Ctrl";
export const JUMP_KEYS = `${CONTROL} K`;

const TYPING = "textarea, select, input:not([type=checkbox], [type=radio])";

export function listenForShortcuts(): void {
  let prefix = "";
  addEventListener("keydown", (event) => {
    const hasControl = event.ctrlKey || event.metaKey;
    const keys = `${hasControl ? "control " : prefix}${event.key}`;
    const isTyping = !hasControl && (event.target as Element).matches(TYPING);
    prefix = "";
    if (isTyping || event.altKey || document.querySelector("dialog[open]")) return;
    if (keys === "g") prefix = "g ";
    const control = document.querySelector<HTMLElement>(`[data-shortcut="${CSS.escape(keys)}"]`);
    if (control === null) return;
    event.preventDefault();
    control.focus();
    control.click();
  });
}

export function ShortcutsDialog(): VNode {
  const { may } = useSession();
  const shortcuts: Array<readonly [string, string]> = [
    ["Go to an entity, or trace an ID", JUMP_KEYS],
    ["Filter or search", "/"],
    ["Move through a list", "↑ ↓"],
    ["Create", "N"],
    ["Send a message", "S"],
    ["Submit a dialog", `${CONTROL} Enter`],
    ["Close a dialog", "Esc"],
    ["Light or dark", "T"],
    ...SECTIONS.filter(({ needs }) => may(needs)).map(
      ({ title, letter }) => [title, `G ${letter.toUpperCase()}`] as const,
    ),
  ];
  return (
    <Dialog title="Keyboard shortcuts">
      <div class="dialog-body">
        <Facts
          facts={shortcuts.map(([what, keys]) => [what, keys.split(" ").map((key) => <kbd key={key}>{key}</kbd>)])}
        />
      </div>
    </Dialog>
  );
}
