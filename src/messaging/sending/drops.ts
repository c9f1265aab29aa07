import type { Drops } from "../../model/commands.ts";
import type { Fragment } from "../fragment.ts";
import type { Arrival } from "./arrival.ts";
import { isTakenByAny, type Topic } from "./publish.ts";

/** Accepts messages that have been checked and prepared, as any send does, and says which of them were not stored. */
export function acceptAndReport(fragment: Fragment, arrivals: readonly Arrival[]): Drops {
  const { intake, schedule, fanOut, subscriptions, context } = fragment;
  const isTopic = context.definition.kind === "topic";
  const willBeTaken = isTopic ? foresee(fragment, arrivals) : [];
  const duplicates: number[] = [];
  const unrouted: number[] = [];
  arrivals.forEach((arrival, position) => {
    const [scheduled, copiesMade] = [schedule.size, subscriptions.copiesMade];
    if (intake.accept(arrival) === null) duplicates.push(position);
    else if (isTopic && schedule.size === scheduled) {
      const isTaken = fanOut.isBehind ? willBeTaken[position] : subscriptions.copiesMade > copiesMade;
      if (!isTaken) unrouted.push(position);
    }
  });
  return { duplicates, unrouted };
}

/** The end of a large batch is copied after its answer has left. The rules cannot change meanwhile, so they are tried now. */
function foresee(topic: Topic, arrivals: readonly Arrival[]): boolean[] {
  const { scratch, budget } = topic.context;
  const verdicts = scratch.keep(foresee, (): boolean[] => []);
  if (verdicts.length < arrivals.length) {
    budget.finish(() => {
      const position = verdicts.length;
      const sequence = topic.root.messages.nextSequence + position;
      return verdicts.push(isTakenByAny(topic, arrivals[position] as Arrival, sequence)) < arrivals.length;
    });
  }
  return verdicts;
}
