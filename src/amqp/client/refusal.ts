import type { Fields } from "../fields.ts";

/** The condition of a connection, session or link that ended with no reason given. No peer sends it. */
export const LOST = "lost";

/** Why a peer did not do what was asked. */
export class PeerRefusal extends Error {
  constructor(
    readonly condition: string,
    description: string,
  ) {
    super(description || condition);
  }
}

/** From the next field, which is an error or null. */
export function readRefusal(fields: Fields, ended: string): PeerRefusal {
  const error = fields.composite();
  if (error === null) return new PeerRefusal(LOST, `The server ended the ${ended}.`);
  return new PeerRefusal(error.text() ?? LOST, error.text() ?? "");
}
