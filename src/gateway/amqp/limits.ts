const KIB = 1024;
const MIB = KIB * KIB;

/** What the Service Bus front allows, besides the limits of any AMQP connection and those of Azure. */
export const FRONT_LIMITS = {
  /** A connection that has shown no valid token by then is closed. */
  authenticationMs: 20_000,
  /** Past this many, the one that has waited longest makes way. */
  unauthenticatedConnections: 5_000,
  /** A connection with no links but those of `$cbs` is closed after this long. */
  unusedConnectionMs: 300_000,
  /** For requests under way to be answered when the server stops. */
  shutdownMs: 5_000,
  /** Of all connections together: messages that are partly received, or staged in transactions. */
  heldBytes: 512 * MIB,
  /** Unsettled messages on a link to an entity, and on a link to any other node. */
  sendWindow: 4_096,
  requestWindow: 256,
  /** A token, a declaration or a discharge. */
  controlMessageBytes: 64 * KIB,
  /** For each connection, as are those below. */
  concurrentRequests: 64,
  /** Requests wait while earlier ones, and their unsent replies, hold this much. */
  heldRequestBytes: 4 * MIB,
  openTransactions: 1_000,
  loggedRefusalsPerMinute: 30,
} as const;
