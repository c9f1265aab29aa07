/** The words for an event of a trace, on the command line and in the console. */

import type { TraceEvent } from "./types.ts";

function bySender({ key, client }: TraceEvent): string {
  return key === undefined ? "" : ` by ${key} from ${client}`;
}

export function describeEvent(event: TraceEvent): string {
  const { rules = [], reason } = event;
  switch (event.kind) {
    case "sent":
      return `Sent${bySender(event)}`;
    case "duplicate":
      return event.key === undefined ? "Dropped as a duplicate" : `Sent${bySender(event)}, and dropped as a duplicate`;
    case "replayed":
      return `Replayed${bySender(event)}`;
    case "scheduled":
      return `Scheduled for ${new Date(event.dueAtMs ?? 0).toISOString()}`;
    case "cancelled":
      return "Cancelled before it was due";
    case "activated":
      return "Became active";
    case "matched":
      return `Matched the rule${rules.length === 1 ? "" : "s"} ${rules.join(", ")}`;
    case "unmatched":
      return "Dropped, because no rule matched";
    case "forwarded":
      return `Forwarded to ${event.to ?? "another entity"}`;
    case "arrived":
      return `Arrived from ${event.from ?? "another entity"}`;
    case "delivered":
      return `Delivered to ${event.client} (delivery ${event.deliveryCount})`;
    case "released":
      return "Given back, with the delivery not counted";
    case "abandoned":
      return "Abandoned";
    case "lockLost":
      return "Its lock was lost";
    case "deferred":
      return "Deferred";
    case "deadLettered":
      return reason === undefined ? "Dead-lettered" : `Dead-lettered: ${reason}`;
    case "expired":
      return "Expired";
    case "completed":
      return "Completed";
    case "resubmitted":
      return "Resubmitted";
    case "purged":
      return "Purged";
  }
}
