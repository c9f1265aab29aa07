import type { Logger } from "../base/logger.ts";
import type { Runtime } from "../base/runtime.ts";
import type { StepLimits } from "../messaging/budget.ts";
import type { Directory } from "../model/broker-port.ts";
import type { Mishap } from "../model/mishaps.ts";
import type { Router } from "../model/router.ts";
import type { CommitShares } from "./commit-shares.ts";
import type { CrashedCommands } from "./crashed-commands.ts";
import type { FailedFragments } from "./failed-fragments.ts";
import type { MemoryCache } from "./memory-cache.ts";
import type { NamespaceSizes } from "./namespace-sizes.ts";

export type StepKind = "background" | "commands" | "deliveries";

/** What all the containers of a broker share. */
export interface BrokerServices {
  readonly runtime: Runtime;
  readonly logger: Logger;
  readonly directory: Directory;
  readonly router: Router;
  readonly cache: MemoryCache;
  /** By the name of their store. */
  readonly commitShares: ReadonlyMap<string, CommitShares>;
  readonly sizes: NamespaceSizes;
  readonly stepLimits: StepLimits;
  readonly defaultHistoryMs: number;
  readonly crashedCommands: CrashedCommands;
  readonly failedFragments: FailedFragments;
  readonly onCommit: (durationMs: number) => void;
  readonly onMishap: (mishap: Mishap) => void;
  readonly onStep: (kind: StepKind, rows: number) => void;
}
