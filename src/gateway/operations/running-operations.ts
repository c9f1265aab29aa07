import type { Grant } from "../../auth/grants.ts";
import type { Peers } from "../../cluster/peers/peers.ts";
import { askGateways } from "./gateways.ts";

const STOP_TOPIC = "operations.stop";

/** Long operations by the ids that their clients gave them. The request to stop one may come to any gateway. */
export class RunningOperations {
  private readonly byKey = new Map<string, AbortController>();

  constructor(private readonly peers: Peers) {
    peers.handle(STOP_TOPIC, (key) => this.stopHere(key as string));
  }

  /** Gives the signal that asks it to stop. It is forgotten on `ended`. */
  add(grant: Grant, id: string, ended: AbortSignal): AbortSignal {
    const key = keyOf(grant, id);
    const stop = this.byKey.get(key) ?? new AbortController();
    if (ended.aborted) return stop.signal;
    this.byKey.set(key, stop);
    ended.addEventListener("abort", () => this.byKey.delete(key));
    return stop.signal;
  }

  /** False if no gateway that answers has it. */
  async stop(grant: Grant, id: string): Promise<boolean> {
    const key = keyOf(grant, id);
    return this.stopHere(key) || (await askGateways<boolean>(this.peers, STOP_TOPIC, key)).answers.includes(true);
  }

  private stopHere(key: string): boolean {
    this.byKey.get(key)?.abort();
    return this.byKey.has(key);
  }
}

/** Only the key that began an operation can stop it. */
function keyOf({ namespaceId, entity, principal }: Grant, id: string): string {
  return JSON.stringify([namespaceId, entity, principal, id]);
}
