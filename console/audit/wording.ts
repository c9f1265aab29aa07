/** Audit records in plain words. */

import type { AuditFront, AuditOutcome, AuditRecord } from "../../src/model/audit.ts";
import { capitalized, formatCount, formatMoment, plural } from "../lib/format.ts";
import type { Tone } from "../ui/text.tsx";

/** The others read well enough from their names. */
const ACTION_TITLES: Readonly<Record<string, string>> = {
  putKey: "Set key",
  putRule: "Set rule",
  listKeys: "Show secrets",
  getNamespace: "Show root key",
  signIn: "Sign in",
  deadLetter: "Dead-letter",
  resubmitEdited: "Edit and resubmit",
};

export const OUTCOME_TONES: Readonly<Record<AuditOutcome, Tone>> = {
  done: "good",
  refused: "bad",
  failed: "bad",
  stopped: "warning",
  started: "info",
};

export const OUTCOME_NOTES: Partial<Record<AuditOutcome, string>> = {
  failed: "It may have been done in part.",
  stopped: "What it had changed by then stays changed.",
  started: "It is still under way, or its gateway died before it ended.",
};

export const FRONT_TITLES: Readonly<Record<AuditFront, string>> = {
  api: "Console, command line or API",
  atom: "Administration client",
  arm: "Resource Manager",
  amqp: "AMQP",
  relay: "Relay listener",
  server: "The server itself",
};

export function inWords(name: string): string {
  return capitalized(name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`).replace(/ ms$/, " (ms)"));
}

export function actionTitle(action: string): string {
  return ACTION_TITLES[action] ?? inWords(action);
}

export function titleOf({ action, details: { kind } }: AuditRecord): string {
  return typeof kind === "string" ? actionTitle(action).replace(/entity$/, () => kind) : actionTitle(action);
}

/** The one thing about it that is most worth a glance. */
export function gistOf({ action, details }: AuditRecord): string {
  const { name, changed, stored, matched, omitted, times, error, claimedKey } = details;
  const count = changed ?? stored;
  const gist = [
    name ?? claimedKey,
    typeof count === "number" && plural(Number(action === "exportMessages" ? matched : count), "message"),
    typeof omitted === "number" && `${formatCount(omitted)} more`,
    action === "updateEntity" && error === undefined && changedSettings(details),
    typeof times === "number" && `${formatCount(times)} times`,
  ];
  return gist.filter(Boolean).join(" · ");
}

function changedSettings(details: AuditRecord["details"]): string {
  const names = Object.keys(details).filter((name) => String(details[name]).includes(" → "));
  return names.map((name) => inWords(name.replace(/Ms$/, "")).toLowerCase()).join(", ");
}

export function detailFacts({ details }: AuditRecord): Array<[string, string]> {
  return Object.entries(details).map(([name, value]) =>
    name.endsWith("AtMs") && typeof value === "number"
      ? [inWords(name.slice(0, -4)), formatMoment(value)]
      : [inWords(name), String(value)],
  );
}
