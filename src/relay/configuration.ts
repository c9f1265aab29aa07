/** What an operator can set. */
export interface RelayConfiguration {
  /** Where listeners reach this gateway and no other, as `parsePublicAddress` gives it. */
  readonly publicAddress: string | null;
  /** Whether listening creates a relay that does not exist. */
  readonly dynamicRelays: boolean;
  /** How long a relayed request may make no progress. */
  readonly httpTimeoutMs: number;
}

export const DEFAULT_RELAY_CONFIGURATION: RelayConfiguration = {
  publicAddress: null,
  dynamicRelays: true,
  httpTimeoutMs: 60_000,
};
