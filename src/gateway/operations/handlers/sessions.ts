import { bytesFromJson, bytesToJson } from "../../../api/messages/message-json.ts";
import { textPatch } from "../../../message/index.ts";
import { RefusalError } from "../../../model/errors.ts";
import { readHolder } from "../../../model/holders.ts";
import { REASON } from "../selection.ts";
import type { Call, Handlers } from "../services.ts";
import { findSource } from "./lookup.ts";

export const sessionHandlers = {
  async listSessions(call) {
    const { skip, top } = call.parameters;
    const sessions = await (await findSource(call)).sessions.list({ updatedAfterMs: null, skip, top: top + 1 });
    const items = sessions.slice(0, top).map(({ fragment: _, lock, ...summary }) => ({
      ...summary,
      lock: lock && { ...readHolder(lock.holder), untilMs: lock.lockedUntilMs },
    }));
    return { items, more: sessions.length > top };
  },

  async getSessionState(call) {
    const { sessions } = await findSource(call);
    const state = await sessions.getState({ sessionId: call.parameters.sessionId, lockNonce: null }, true);
    return { state: state && bytesToJson(state) };
  },

  /** Only of a free session, so that a state never changes under a receiver. */
  async setSessionState(call) {
    const { sessions } = await findSource(call);
    const { parameters, body, signal } = call;
    const state = body.state && bytesFromJson(body.state);
    const asked = { sessionId: parameters.sessionId, holder: operatorOf(call) };
    if ((await sessions.free({ ...asked, state, deadLetter: null, onlyIfFree: true })) !== null) return;
    // A broker of version 1 lets only a session's holder do it.
    const lock = await sessions.accept({ ...asked, timeoutMs: 0, signal });
    await sessions.setState(lock, state).finally(() => sessions.release(lock));
  },

  /** It goes on if its client leaves: a worker must not find a session of which only the start was dead-lettered. */
  async releaseSession(call) {
    const { state, deadLetter, deadLetterReason } = call.body;
    if (deadLetterReason !== undefined && !deadLetter) {
      throw new RefusalError("badArgument", "deadLetterReason is only for a release with deadLetter: true.");
    }
    const released = await (await findSource(call)).sessions.free({
      sessionId: call.parameters.sessionId,
      holder: operatorOf(call),
      state: state && bytesFromJson(state),
      deadLetter: deadLetter ? textPatch([[REASON, deadLetterReason ?? "DeadLetteredByOperator"]]) : null,
      onlyIfFree: false,
    });
    if (released === null) {
      const message = "The session's broker is of version 1, and cannot release it. Upgrade it. Nothing was changed.";
      throw new RefusalError("notImplemented", message);
    }
    const { takenFrom, deadLettered } = released;
    return { takenFrom: takenFrom === null ? null : readHolder(takenFrom), deadLettered };
  },
} satisfies Partial<Handlers>;

function operatorOf({ context }: Pick<Call, "context">): string {
  return `Operations API ${context.remoteAddress}`;
}
