import { discover } from "../../auth/jwt.ts";
import type { Logger } from "../../base/logger.ts";
import type { Clock } from "../../base/runtime.ts";

const CALLED_ENDPOINTS = ["token_endpoint", "revocation_endpoint"];
const MAX_AGE_MS = 10 * 60_000;
const RETRY_MS = 5000;

/** Nothing that could end a directive of a Content-Security-Policy. */
const PLAIN_ORIGIN = /^https?:\/\/[\w.:[\]-]+$/;

/** Where the console's page must be allowed to call. Some issuers keep their endpoints on another host. */
export class IssuerOrigins {
  private endpoints: readonly unknown[] = [];
  private staleAtMs = Number.NEGATIVE_INFINITY;
  private firstLook: Promise<void> | undefined;

  constructor(
    private readonly issuerUrl: string,
    private readonly clock: Clock,
    private readonly logger: Logger,
  ) {}

  /** Only the first look is waited for, so that an issuer that is down does not hold up those who have a key. */
  async current(): Promise<string[]> {
    if (this.clock.nowMs() >= this.staleAtMs) {
      const look = this.look();
      this.firstLook ??= look;
    }
    await this.firstLook;
    const origins = [this.issuerUrl, ...this.endpoints].map((url) => URL.parse(String(url))?.origin ?? "");
    return [...new Set(origins)].filter((origin) => PLAIN_ORIGIN.test(origin));
  }

  private async look(): Promise<void> {
    this.staleAtMs = this.clock.nowMs() + MAX_AGE_MS;
    try {
      const configuration = await discover(this.issuerUrl);
      this.endpoints = CALLED_ENDPOINTS.map((name) => configuration[name]);
    } catch (error) {
      this.staleAtMs = this.clock.nowMs() + RETRY_MS;
      this.logger.warn({ issuer: this.issuerUrl, err: error }, "cannot fetch the issuer's configuration");
    }
  }
}
