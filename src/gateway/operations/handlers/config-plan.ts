/** What an import would do, with the messages that are at stake. */

import { messagesLost } from "../../../api/deletion.ts";
import type { ReplyOf } from "../../../api/types.ts";
import { RefusalError } from "../../../model/errors.ts";
import { describeLeftover, differencesOf } from "../../../topology/differences.ts";
import { identityOf, type Leftover } from "../../../topology/leftovers.ts";
import type { Plan } from "../../../topology/plan.ts";
import { digest } from "../../revisions.ts";
import type { Services } from "../services.ts";
import { withFigures } from "./entity-lists.ts";
import type { Row } from "./entity-views.ts";

export async function changesOf(
  services: Services,
  plan: Plan,
  leftovers: readonly Leftover[],
): Promise<ReplyOf<"checkConfig">["changes"]> {
  const holders = leftovers.flatMap((leftover) => {
    const row = messageHolder(leftover);
    return row === null ? [] : [{ leftover, row }];
  });
  const rows = holders.map(({ row }) => row);
  const counted = rows.length === 0 ? [] : await withFigures(services, plan.namespace, rows);
  const messages = new Map(
    holders.map(({ leftover }, index) => [leftover, messagesLost(counted[index]?.figures?.counts ?? null)]),
  );
  return [
    ...differencesOf(plan),
    ...leftovers.map((each) => ({ ...describeLeftover(each, plan.occasion), messages: messages.get(each) })),
  ];
}

/** A topic's count covers its subscriptions. */
function messageHolder(leftover: Leftover): Row | null {
  if (leftover.kind === "entity" && leftover.entity.kind !== "relay")
    return { definition: leftover.entity, subscription: null };
  if (leftover.kind === "subscription" && !leftover.goesWithTopic)
    return { definition: leftover.entity, subscription: leftover.subscription };
  return null;
}

export function revisionOfLeftovers(leftovers: readonly Leftover[]): string {
  return digest(JSON.stringify(leftovers.map(identityOf)));
}

/** So that nothing is deleted which was made after somebody read the plan. */
export function checkLeftovers(expected: string | undefined, leftovers: readonly Leftover[]): void {
  if (expected === undefined || expected === revisionOfLeftovers(leftovers)) return;
  const message = "What the file lacks has changed since the plan was made, so nothing was done.";
  throw new RefusalError("preconditionFailed", message);
}
