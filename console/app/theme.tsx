import type { VNode } from "preact";
import { Button } from "../ui/button.tsx";

const STORAGE_KEY = "busway.theme";

export function restoreTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem(STORAGE_KEY) ?? "";
}

/** Switching back to the system's own theme follows the system again. */
function switchTheme(): void {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  if (localStorage.getItem(STORAGE_KEY) === opposite) localStorage.removeItem(STORAGE_KEY);
  else localStorage.setItem(STORAGE_KEY, opposite);
  restoreTheme();
}

export function ThemeButton(): VNode {
  return <Button icon="theme" label="Switch between light and dark" shortcut="t" onClick={switchTheme} />;
}
