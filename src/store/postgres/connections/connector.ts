import type { Logger } from "../../../base/logger.ts";
import { type Address, labelOfHost } from "../url/address.ts";
import type { Connection } from "./connection.ts";
import { firstSuccess } from "./first-success.ts";
import { type Allowance, HostConnector } from "./host-connector.ts";
import { SignIn } from "./sign-in.ts";

/** libpq's too. */
const SHORTEST_TIMEOUT_MS = 2000;
const LONGEST_TIMEOUT_MS = 3_600_000;

/** Finds the primary among a URL's hosts. All pools of one store share it. */
export class Connector {
  /** How long it takes if every host is silent. */
  readonly patienceMs: number;
  private readonly hosts: HostConnector[];

  constructor(address: Address, deadlineMs: number, logger: Logger, acceptsStandby = false) {
    const { hosts, parameters } = address;
    const givenMs = Math.min(Number(parameters.connect_timeout ?? 0) * 1000, LONGEST_TIMEOUT_MS);
    const timeoutMs = Math.max(givenMs > 0 ? givenMs : deadlineMs / hosts.length, SHORTEST_TIMEOUT_MS);
    const signIn = new SignIn(address, logger);
    this.patienceMs = timeoutMs * hosts.length;
    this.hosts = [];
    for (const host of hosts) {
      const count = this.hosts.length;
      const place = parameters.load_balance_hosts === "random" ? Math.floor(Math.random() * (count + 1)) : count;
      this.hosts.splice(place, 0, new HostConnector(host, signIn, timeoutMs, acceptsStandby));
    }
  }

  /** Starts with the host that served last, and leaves those that have been silent to the end. */
  open(allowance: Allowance): Promise<Connection> {
    return firstSuccess(
      this.hosts.toSorted((a, b) => a.silentAtMs - b.silentAtMs),
      ({ host }) => labelOfHost(host),
      async (host) => {
        const connection = await host.open(allowance);
        this.hosts.unshift(...this.hosts.splice(this.hosts.indexOf(host), 1));
        return connection;
      },
    );
  }
}
