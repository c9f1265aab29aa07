import {
  type Delivery,
  groupBy,
  type History,
  type Intervention,
  mayHaveHappened,
  type Outcome,
  ofKind,
  type Place,
  type Send,
  type Settlement,
  succeeded,
} from "./history.ts";

/** All that is known of one stored message: one token, in one place, under one sequence number. */
export interface Stored {
  readonly sequence: bigint;
  readonly deliveries: Delivery[];
  /** Those of transactions included. */
  readonly settlements: Settlement[];
  readonly interventions: Intervention[];
}

/** One token in one place. It is stored anew each time that it is resubmitted. */
export interface Copy {
  readonly name: string;
  readonly place: Place;
  readonly token: string;
  readonly sends: readonly Send[];
  /** By rising sequence number. */
  readonly stored: Stored[];
}

/** A history, sorted by message. */
export class Evidence {
  readonly sends: readonly Send[];
  readonly copies: readonly Copy[];
  private readonly byName = new Map<string, Copy>();
  private readonly sendsByToken: ReadonlyMap<string, Array<{ send: Send }>>;
  private readonly sighted = new Set<string>();

  constructor(readonly history: History) {
    const { operations } = history;
    this.sends = ofKind(operations, "send");
    const sent = this.sends.flatMap((send) => send.tokens.map((token) => ({ token, send })));
    this.sendsByToken = groupBy(sent, ({ token }) => token);
    for (const { token, send } of sent) for (const place of send.destinations) this.copy(place, token);
    for (const delivery of ofKind(operations, "deliver")) this.storedAs(delivery).deliveries.push(delivery);
    for (const action of ofKind(operations, "intervene")) this.storedAs(action).interventions.push(action);
    for (const settlement of ofKind(operations, "settle")) this.addSettlement(settlement);
    for (const send of this.sends) {
      if (send.completes === null) continue;
      const outcome = this.outcomeOf(send);
      this.addSettlement({ ...send, kind: "settle", action: "complete", delivery: send.completes, outcome });
    }
    this.copies = [...this.byName.values()];
  }

  /** Everything is drained in the end, so an unknown send happened if and only if some part of it was seen. */
  outcomeOf(send: Send): Outcome {
    if (send.outcome !== "unknown") return send.outcome;
    return send.tokens.some((token) => this.sighted.has(token)) ? "succeeded" : "failed";
  }

  copy(path: string, token: string): Copy {
    const name = `${token} in ${path}`;
    let copy = this.byName.get(name);
    if (copy === undefined) {
      const place = this.history.places.find((each) => each.path === path) ?? { path };
      const sends = (this.sendsByToken.get(token) ?? []).map(({ send }) => send);
      copy = { name, place, token, sends: sends.filter((send) => send.destinations.includes(path)), stored: [] };
      this.byName.set(name, copy);
    }
    return copy;
  }

  *eachStored(): Generator<readonly [Copy, Stored]> {
    for (const copy of this.copies) for (const stored of copy.stored) yield [copy, stored];
  }

  private addSettlement(settlement: Settlement) {
    this.storedAs(settlement.delivery).settlements.push(settlement);
  }

  private storedAs({ place, token, sequence }: Delivery | Intervention) {
    this.sighted.add(token);
    const { stored } = this.copy(place, token);
    let found = stored.find((each) => each.sequence === sequence);
    if (found === undefined) {
      found = { sequence, deliveries: [], settlements: [], interventions: [] };
      stored.push(found);
      stored.sort((left, right) => Number(left.sequence - right.sequence));
    }
    return found;
  }
}

/** The operations that take a message out for good, whatever their outcome. */
export function removalsOf({ deliveries, settlements, interventions }: Stored) {
  return [
    ...deliveries.filter(({ lockedUntilMs }) => lockedUntilMs === null),
    ...settlements.filter(({ action }) => action === "complete"),
    ...interventions.filter(({ action }) => action === "delete"),
  ];
}

export function mayHaveHad({ interventions }: Stored, action: Intervention["action"]) {
  return interventions.some((each) => each.action === action && mayHaveHappened(each));
}

/** Whether the broker certainly handed out one delivery after another. A session's link keeps its order. */
export function follows(later: Delivery, earlier: Delivery) {
  const sharesLink = later.session !== null && later.session === earlier.session;
  return (sharesLink ? later.endMs : later.startMs) > earlier.endMs;
}

/** Each confirmed settlement of one kind, with each delivery that was handed out after the one that it settled. */
export function* deliveriesAfter({ deliveries, settlements }: Stored, action: Settlement["action"]) {
  for (const settlement of settlements.filter((each) => each.action === action && succeeded(each))) {
    for (const delivery of deliveries) if (follows(delivery, settlement.delivery)) yield { settlement, delivery };
  }
}
