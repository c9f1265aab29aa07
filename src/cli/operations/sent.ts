import { dropNotes, type SendCounts } from "../../api/outcome-notes.ts";
import type { ClientFlags } from "../flags.ts";
import { plural, remark, report } from "./output.ts";

/** `details` are for scripts. A drop is no failure: scripts resend on purpose, and count on duplicate detection. */
export async function reportSent(
  flags: ClientFlags,
  path: string,
  counts: SendCounts,
  details: { readonly messageIds: readonly string[] } | { readonly sent: number; readonly duplicateLines: number[] },
  stopped: boolean,
): Promise<void> {
  const { stored, duplicates, unrouted } = counts;
  const sent = stored + duplicates + unrouted;
  const what = sent === 1 && "messageIds" in details ? `message ${details.messageIds[0]}` : plural(sent, "message");
  const outcome =
    stored === sent
      ? `Sent ${what} to '${path}'.`
      : `Stored ${stored.toLocaleString("en-US")} of ${plural(sent, "message")} in '${path}'.`;
  await report(
    flags,
    { ...details, ...counts, ...(stopped && { stopped }) },
    stopped ? `Stopped. ${outcome}` : outcome,
  );
  for (const note of dropNotes(counts)) remark(note);
}
