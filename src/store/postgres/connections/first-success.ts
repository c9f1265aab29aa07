import pg from "pg";
import { messageOf, StoreSetupError } from "../../errors.ts";
import { NoRoomError, sqlStateOf } from "./connection.ts";

/** Tries each in turn. If all fail, the error gives every reason, and is of the kind that says most. */
export async function firstSuccess<Candidate, Result>(
  candidates: readonly Candidate[],
  nameOf: (candidate: Candidate) => string,
  attempt: (candidate: Candidate) => Promise<Result>,
): Promise<Result> {
  const errors: unknown[] = [];
  const reasons: string[] = [];
  for (const candidate of candidates) {
    try {
      return await attempt(candidate);
    } catch (error) {
      errors.push(error);
      reasons.push(`${nameOf(candidate)}: ${messageOf(error)}`);
    }
  }
  if (new Set(errors.map(messageOf)).size === 1) throw errors[0];
  const message = reasons.join("; ");
  const Kind = [NoRoomError, StoreSetupError].find((kind) => errors.some((error) => error instanceof kind));
  if (Kind !== undefined) throw new Kind(message);
  const code = errors.map(sqlStateOf).find((state) => state !== undefined);
  throw code === undefined ? new Error(message) : Object.assign(new pg.DatabaseError(message, 0, "error"), { code });
}
