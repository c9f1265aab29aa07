/** The browser that the console's tests and screenshot use. Playwright's own download is not needed. */

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

export const HOW_TO_GET_CHROMIUM = "Install chromium, or set BUSWAY_CHROMIUM to the path of Chromium or Chrome.";

const NAMES = ["chromium", "chromium-browser", "google-chrome"];
const ON_MACOS = "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome";

/** Keeps the browser itself off the network. */
const QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** Null if there is none. */
export function findChromium() {
  const onPath = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => NAMES.map((name) => join(folder, name)));
  return process.env.BUSWAY_CHROMIUM ?? [...onPath, ON_MACOS].find((path) => existsSync(path)) ?? null;
}

export async function launchChromium(args = []) {
  const executablePath = findChromium();
  if (executablePath === null) throw new Error(`Chromium was not found. ${HOW_TO_GET_CHROMIUM}`);
  const { chromium } = await import("playwright-core");
  return chromium.launch({ executablePath, args: [...QUIET, "--disable-sync", "--no-first-run", ...args] });
}
