const KIB = 1024;

/** Azure's published limits, which clients may rely on, and ours where it publishes none. */
export const LIMITS = {
  entitiesPerNamespace: 10_000,
  connectionsPerNamespace: 5_000,
  subscriptionsPerTopic: 2_000,
  sqlFiltersPerTopic: 2_000,
  correlationFiltersPerTopic: 100_000,
  authorizationRules: 12,
  sqlExpressionLength: 1_024,
  stepsPerAction: 32,
  /** MessageId, SessionId and PartitionKey. */
  identifierLength: 128,
  propertyBytes: 32 * KIB,
  headerBytes: 64 * KIB,
  messageBytes: 100 * KIB * KIB,
  batchBytes: KIB * KIB,
  /** Azure takes 4,500, and about 15,900 in its Premium tier. */
  messagesPerBatch: 16_000,
  /** All the copies that actions make of one message go into one commit. */
  editedBytesPerMessage: 256 * KIB * KIB,
  messagesPerPeek: 250,
  messagesPerBatchDelete: 4_000,
  messagesPerTransaction: 100,
  transactionMs: 120_000,
  longestLockMs: 300_000,
  pendingReceivesPerEntity: 5_000,
  sessionStatesPerEntity: 1_000_000,
  forwardingHops: 4,
  fragmentsPerPartitionedEntity: 16,
} as const;

/** The last millisecond of the year 9999, past which .NET cannot hold a time. It stands for "never". */
export const END_OF_TIME_MS = 253_402_300_799_999;

/** .NET's largest TimeSpan, in whole milliseconds. It stands for "for ever". */
export const FOREVER_MS = 922_337_203_685_477;

/** The most that each of a namespace's limits can be set to. */
export const HIGHEST_QUOTAS = {
  maxEntities: 1_000_000,
  maxConnections: 1_000_000,
  maxOperationsPerSecond: 1_000_000_000,
  maxSizeInMegabytes: 1_000_000_000,
} as const;
