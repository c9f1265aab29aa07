import { type ErrorCondition, ProtocolError } from "../../amqp/errors.ts";
import type { LogFields, Logger } from "../../base/logger.ts";
import type { Clock } from "../../base/runtime.ts";
import { type Refusal, type RefusalCounter, RefusalError, type RefusalKind } from "../../model/errors.ts";
import { excerpt } from "../../model/names.ts";
import { type AmqpRefusal, toAmqpRefusal } from "./errors.ts";
import { FRONT_LIMITS } from "./limits.ts";

const MINUTE_MS = 60_000;

/** Turns each failure on one connection into its AMQP form, and says in the log what was refused and why. */
export class RefusalLog {
  private minuteStartMs = Number.NEGATIVE_INFINITY;
  private countThisMinute = 0;

  constructor(
    private readonly logger: Logger,
    private readonly clock: Clock,
    private readonly connection: LogFields,
    private readonly count: RefusalCounter | undefined,
  ) {}

  refused(operation: string, address: string, refusal: Refusal): AmqpRefusal {
    const answer = toAmqpRefusal(refusal);
    this.record(operation, address, answer, refusal.kind);
    return answer;
  }

  /** For whatever was thrown. The cause of a bug stays in the log. */
  failed(operation: string, address: string, error: unknown): AmqpRefusal {
    if (error instanceof RefusalError) return this.refused(operation, address, error);
    if (error instanceof ProtocolError) {
      return this.refused(operation, address, { kind: "badArgument", message: error.description });
    }
    this.count?.("internal");
    this.logger.error({ ...this.connection, operation: excerpt(operation), err: error }, "AMQP request failed");
    return toAmqpRefusal({ kind: "internal", message: "The server failed. Its log says why." });
  }

  /** A client that is refused without pause would otherwise fill the log. */
  record(operation: string, address: string, { condition, description }: ErrorCondition, kind: RefusalKind): void {
    this.count?.(kind);
    const nowMs = this.clock.nowMs();
    if (nowMs - this.minuteStartMs >= MINUTE_MS) {
      this.minuteStartMs = nowMs;
      this.countThisMinute = 0;
    }
    const level = ++this.countThisMinute <= FRONT_LIMITS.loggedRefusalsPerMinute ? "info" : "debug";
    // A query string could hold a token.
    const request = { operation: excerpt(operation), address: excerpt(address.split("?", 1)[0] ?? "") };
    this.logger[level]({ ...this.connection, ...request, condition, reason: description }, "AMQP request refused");
  }
}
