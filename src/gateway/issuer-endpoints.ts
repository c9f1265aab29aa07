import { discover } from "../auth/jwt.ts";
import type { Logger } from "../base/logger.ts";
import type { Clock } from "../base/runtime.ts";

const CALLED_ENDPOINTS = ["token_endpoint", "revocation_endpoint"];
const MAX_AGE_MS = 10 * 60_000;
const RETRY_MS = 5000;

/** Nothing that could end a directive of a Content-Security-Policy. */
const PLAIN_ORIGIN = /^https?:\/\/[\w.:[\]-]+$/;

/** Where browsers and tools call the issuer. Some issuers keep their endpoints on another host. */
export class IssuerEndpoints {
  private configuration: Readonly<Record<string, unknown>> = {};
  private staleAtMs = Number.NEGATIVE_INFINITY;
  private firstLook: Promise<void> | undefined;

  constructor(
    private readonly issuerUrl: string,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  /** Those that the console's page must be allowed to call. */
  async origins(): Promise<string[]> {
    await this.refresh();
    const endpoints = CALLED_ENDPOINTS.map((name) => this.configuration[name]);
    const origins = [this.issuerUrl, ...endpoints].map((url) => URL.parse(String(url))?.origin ?? "");
    return [...new Set(origins)].filter((origin) => PLAIN_ORIGIN.test(origin));
  }

  /** Secrets are sent there, so it is plaintext only if the issuer is. */
  async tokenEndpoint(): Promise<string | null> {
    await this.refresh();
    const url = URL.parse(String(this.configuration.token_endpoint));
    return url !== null && ["https:", new URL(this.issuerUrl).protocol].includes(url.protocol) ? url.href : null;
  }

  /** Only the first look is waited for, so that an issuer that is down does not hold up those who have a key. */
  private async refresh(): Promise<void> {
    if (this.clock.nowMs() >= this.staleAtMs) {
      const look = this.look();
      this.firstLook ??= look;
    }
    await this.firstLook;
  }

  private async look(): Promise<void> {
    this.staleAtMs = this.clock.nowMs() + MAX_AGE_MS;
    try {
      this.configuration = await discover(this.issuerUrl);
    } catch (error) {
      this.staleAtMs = this.clock.nowMs() + RETRY_MS;
      this.logger.warn({ issuer: this.issuerUrl, err: error }, "cannot fetch the issuer's configuration");
    }
  }
}
