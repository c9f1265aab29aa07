const KIB = 1024;
const MIB = KIB * KIB;

/** What one connection may use. Each is far above what an SDK needs. */
export const CONNECTION_LIMITS = {
  frameBytes: 64 * KIB,
  attachBytes: 8 * KIB,
  sessions: 5_000,
  links: 10_000,
  /** From the first byte to the `open` frame. */
  handshakeMs: 10_000,
  /** We ask for a frame this often, and drop a peer that has been silent for twice as long. */
  idleMs: 240_000,
  /** How long a peer has to read our last frames and hang up. */
  lingerMs: 2_000,
  bytesBeforeTrust: 512 * KIB,
  /** Sessions and links together. */
  endpointsBeforeTrust: 256,
  /** Messages of which only some frames have come. */
  unfinishedBytes: 200 * MIB,
  /** Reading stops while this much has been received and not yet answered. The connections of one owner share it. */
  unansweredBytes: 32 * MIB,
  /** Deliveries wait while this much is waiting for the socket. */
  deliveryBacklogBytes: MIB,
  /** Reading stops while this much is waiting for the socket, which only answers that are never read can cause. */
  answerBacklogBytes: 4 * MIB,
  /** Past this many, the oldest are settled by us without an outcome. */
  unsettledDeliveries: 250_000,
  /**
   * After this much input, others have their turn. An owner's connections share it, down to the least. With more, a
   * busy sender outruns receivers that await their settlements, and its messages must be read back from the store.
   */
  bytesPerTurn: 96 * KIB,
  leastBytesPerTurn: 8 * KIB,
  /** What a frame counts as, if it is smaller. */
  frameCostBytes: 256,
} as const;
