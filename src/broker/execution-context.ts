import type { Budget } from "../messaging/budget.ts";
import type { MessagingStore } from "../store/messaging-store.ts";
import type { CommitLoop } from "./commit-loop.ts";
import type { CommitRoom } from "./commit-shares.ts";
import type { ContainerGeneration } from "./container-generation.ts";
import type { DeliveryScheduler } from "./delivery-scheduler.ts";
import type { Epoch } from "./epoch.ts";
import type { Fetcher } from "./fetcher.ts";
import type { BrokerServices } from "./services.ts";

/** The parts of a container that its fragments run on. */
export interface ExecutionContext {
  readonly epoch: Epoch;
  readonly generation: ContainerGeneration;
  readonly store: MessagingStore;
  readonly commits: CommitLoop;
  readonly commitRoom: CommitRoom;
  readonly budget: Budget;
  readonly fetcher: Fetcher;
  readonly deliveries: DeliveryScheduler;
  readonly services: BrokerServices;
}
