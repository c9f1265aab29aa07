import { afterAll, beforeAll, describe } from "vitest";
import {
  findOrInstallPostgres,
  HOW_TO_GET_POSTGRES,
  type PostgresServer,
  startPostgres,
} from "../../scripts/postgres.js";

export { type PostgresServer, startPostgres };

const hasPostgres = findOrInstallPostgres() !== null;

/** A suite that needs PostgreSQL. Without it the suite says that it did not run, and in CI it fails. */
export function describeWithPostgres(title: string, body: () => void): void {
  if (!hasPostgres) {
    const notice = `The suite "${title}" DID NOT RUN, because PostgreSQL was not found. ${HOW_TO_GET_POSTGRES}`;
    if (process.env.CI === "true") throw new Error(notice);
    process.stderr.write(`\n${"!".repeat(100)}\n${notice}\n${"!".repeat(100)}\n`);
  }
  describe.runIf(hasPostgres)(title, body);
}

/** One server for the enclosing suite. Call the result inside tests and hooks. */
export function usePostgres(settings: Record<string, string> = {}): () => PostgresServer {
  let server: PostgresServer;
  beforeAll(async () => {
    server = await startPostgres({ settings });
  });
  afterAll(() => server?.destroy());
  return () => server;
}
