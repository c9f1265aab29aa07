import pg from "pg";
import { StoreSetupError } from "../errors.ts";

/** Names a store and says where it is, leaving out the password. Refuses a URL that is not PostgreSQL's. */
export function labelStore(role: string, url: string): string {
  const address = addressOf(url);
  if (address !== null) return `${role} at ${address}`;
  throw new StoreSetupError(
    `The URL of the ${role} is not valid. Write it as postgres://user:password@host:5432/database, ` +
      "with any special characters percent-encoded.",
  );
}

function addressOf(url: string): string | null {
  if (!/^postgres(ql)?:\/\//.test(url)) return null;
  try {
    const { host, port, database = "" } = new pg.Client({ connectionString: url });
    // A bare slash in a password makes the rest of it look like the database's name.
    return database.includes("@") ? null : `${host}:${port}/${database}`;
  } catch {
    return null;
  }
}
