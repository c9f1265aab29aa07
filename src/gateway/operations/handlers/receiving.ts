/** Receiving as a client does, in two requests, so that nothing is removed before the caller has it safe. */

import { z } from "zod";
import { messageToExport } from "../../../api/messages/message-json.ts";
import { unauthorized } from "../../../auth/grants.ts";
import { COMPLETE, type MessageSource, RELEASE } from "../../../entity-client/index.ts";
import { usesSessions } from "../../../model/access.ts";
import type { SessionLock, StoredMessage } from "../../../model/commands.ts";
import { type Refusal, RefusalError } from "../../../model/errors.ts";
import type { Located } from "../../../model/partitioning.ts";
import { parseAddress } from "../../../model/paths.ts";
import type { Demand } from "../../../model/router.ts";
import type { Call, Handlers } from "../services.ts";
import { findSource } from "./lookup.ts";

const natural = z.int().nonnegative();
const receiptSchema = z.object({
  locks: z.array(z.object({ fragment: natural, sequence: natural, lockNonce: natural })).max(250),
  session: z.object({ sessionId: z.string(), lockNonce: natural }).nullable(),
});

type Receipt = z.output<typeof receiptSchema>;
type HeldSession = Located<SessionLock> | null;

export const receivingHandlers = {
  async receive(call) {
    const { services, grant, context, signal } = call;
    const { definition, subscription, source: place } = await findSource(call);
    const settings = definition.kind === "queue" ? definition.settings : subscription?.settings;
    const wantsSession =
      call.body.sessionId !== undefined || (settings !== undefined && usesSessions(settings, place.subQueue));
    const source = await services.entities.openSource(
      grant.namespace,
      parseAddress(call.parameters.path),
      wantsSession,
    );
    source.checkRate();
    const holder = `Operations API ${context.remoteAddress}`;
    const session = wantsSession ? await acceptSession(call, source, holder) : null;
    if (wantsSession && session === null) return { items: [], receipt: null };

    const { messages, refusal } = await lockMessages(call, source, session, holder);
    const receipt = receiptSchema.parse({ locks: messages, session });
    const isAllowed = !grant.isRevoked() && services.runtime.wallTimeMs() < grant.expiresAtMs;
    if (messages.length > 0 && refusal === null && isAllowed && !signal.aborted) {
      const items = messages.map((message) => messageToExport({ ...message, lockHolder: holder, dueAtMs: null }));
      return { items, receipt: Buffer.from(JSON.stringify(receipt)).toString("base64url") };
    }
    await settle(source, receipt, "release").catch(() => {});
    if (refusal !== null) throw RefusalError.from(refusal);
    if (!isAllowed) throw unauthorized("The token expired or was revoked while the request waited.");
    return { items: [], receipt: null };
  },

  settle: async (call) => settle(await findSource(call), readReceipt(call.body.receipt), call.body.outcome),
} satisfies Partial<Handlers>;

async function acceptSession(call: Call<"receive">, source: MessageSource, holder: string): Promise<HeldSession> {
  const { sessionId = null, waitMs } = call.body;
  // Even a session that is free takes a round trip to find.
  const timeoutMs = Math.max(waitMs, 250);
  try {
    return await source.sessions.accept({ sessionId, holder, timeoutMs, signal: call.signal });
  } catch (error) {
    if (call.signal.aborted || (sessionId === null && error instanceof RefusalError && error.kind === "timeout")) {
      return null;
    }
    throw error;
  }
}

/** Waits for the first message, and then takes only what is there. */
function lockMessages(
  { services, body, signal }: Call<"receive">,
  source: MessageSource,
  session: HeldSession,
  holder: string,
): Promise<{ messages: Located<StoredMessage>[]; refusal: Refusal | null }> {
  return new Promise((resolve) => {
    const messages: Located<StoredMessage>[] = [];
    const finish = (refusal: Refusal | null = null): void => {
      timer.cancel();
      signal.removeEventListener("abort", drain);
      demand.close();
      resolve({ messages, refusal });
    };
    const drain = (): void => demand.drain(() => finish());
    const message = (stored: StoredMessage, fragment: number): void => {
      if (messages.push({ ...stored, fragment }) === 1) services.runtime.defer(drain);
    };
    const demand =
      session === null
        ? source.receive({ mode: "peekLock", holder, session }, { message, ended: finish })
        : demandInSession(session);
    const timer = services.runtime.steadyClock.after(body.waitMs, drain);
    signal.addEventListener("abort", drain);
    demand.setCredit(body.count);

    /** A Receiver would release the session when it closes, and it must be held until the settlement. */
    function demandInSession({ fragment, sessionId, lockNonce }: Located<SessionLock>): Demand {
      const entity = source.fragments.at(fragment);
      const target = { entity, source: source.source, wants: { sessionId, lockNonce }, holder };
      const arrive = (pushed: readonly StoredMessage[]): void => {
        services.entities.throttleOf(entity.namespace)?.charge(pushed.length);
        for (const stored of pushed) message(stored, fragment);
      };
      return services.router.openDemand(entity.container, target, { messages: arrive, available() {}, ended: finish });
    }
  });
}

async function settle(
  source: MessageSource,
  { locks, session }: Receipt,
  outcome: "complete" | "release",
): Promise<void> {
  try {
    await source.settleAll(locks, outcome === "complete" ? COMPLETE : RELEASE);
  } finally {
    if (session !== null) {
      source.sessions.release({
        ...session,
        lockedUntilMs: 0,
        fragment: source.fragments.forKey(session.sessionId).fragment,
      });
    }
  }
}

function readReceipt(text: string): Receipt {
  try {
    return receiptSchema.parse(JSON.parse(Buffer.from(text, "base64url").toString()));
  } catch {
    throw new RefusalError("badArgument", "The receipt is not one that receiving gave.");
  }
}
