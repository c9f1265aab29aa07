import { array, int, timestamp } from "../../../amqp/codec/values.ts";
import { TO_PEEK } from "../../../auth/rights.ts";
import { END_OF_TIME_MS } from "../../../model/limits.ts";
import { type Answer, type Call, expected, type Operation } from "./call.ts";

const MAX_PAGE = 1_000;
const MAX_SKIP = 0x7fff_ffff - MAX_PAGE;
const DAY_MS = 86_400_000;

export const SESSION_OPERATIONS: Readonly<Record<string, Operation>> = {
  "renew-session-lock": { right: "Listen", members: [], run: renew },
  "get-session-state": { right: "Listen", members: [], run: getState },
  "set-session-state": { right: "Listen", members: ["session-state"], run: setState },
  // Java names the last session that it saw, beside the `skip` that says the same.
  "get-message-sessions": {
    right: TO_PEEK,
    members: ["last-updated-time", "skip", "top", "last-session-id"],
    run: list,
  },
};

async function renew({ source, body, session }: Call): Promise<Answer> {
  return { expiration: timestamp(await source.sessions.renew(session(body.sessionId()))) };
}

async function getState({ source, body, session }: Call): Promise<Answer> {
  return { "session-state": await source.sessions.getState(session(body.sessionId())) };
}

async function setState({ source, body, session, transaction }: Call): Promise<Answer> {
  const given = body.get("session-state");
  const state = typeof given === "string" ? Buffer.from(given) : given;
  if (state !== null && !Buffer.isBuffer(state)) return expected("session-state", "binary or null");
  const held = session(body.sessionId());
  const staging = transaction();
  if (staging === null) await source.sessions.setState(held, state);
  else staging.setSessionState(source, held, state);
  await staging?.checkLocks();
  return {};
}

/** A time on the last day of the year 9999, in any zone, asks for the sessions that are in use. */
async function list({ source, body }: Call): Promise<Answer> {
  const sinceMs = body.get("last-updated-time") === null ? END_OF_TIME_MS : Number(body.long("last-updated-time"));
  const skip = body.count("skip", 0, MAX_SKIP);
  const updatedAfterMs = sinceMs > END_OF_TIME_MS - DAY_MS ? null : sinceMs;
  const sessions = await source.sessions.list({ updatedAfterMs, skip, top: body.count("top", 1, MAX_PAGE) });
  const ids = sessions.map(({ sessionId }) => sessionId);
  return ids.length === 0 ? null : { skip: int(skip + ids.length), "sessions-ids": array("string", ids) };
}
