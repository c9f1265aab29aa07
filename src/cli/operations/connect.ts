import type { Command } from "commander";
import { ApiError, OperationsClient } from "../../api/client.ts";
import { tokenFor } from "../../auth/client-token.ts";
import { parseConnectionString } from "../../auth/connection-string.ts";
import { SETTING_ROWS } from "../../model/setting-table.ts";
import { addClientFlags, type ClientFlags } from "../flags.ts";
import { escapeControls } from "./output.ts";

/** The request was carried out, but not for everything that it named. */
export const EXIT_INCOMPLETE = 2;

export interface Invocation<Flags> {
  readonly api: OperationsClient;
  /** For a request that must not end with the usual token. Its own opens only that path. */
  readonly lastingApi: (path: string, lifetimeMs: number) => OperationsClient;
  readonly flags: Flags & ClientFlags;
  readonly args: readonly string[];
}

/** Makes a command one that talks to a server. Each example is a command line, without the program's name. */
export function runs<Flags = unknown>(
  command: Command,
  examples: readonly string[],
  action: (invocation: Invocation<Flags>) => Promise<void>,
): void {
  addClientFlags(command)
    .addHelpText("after", `\nExamples:\n${examples.map((example) => `  busway ${example}`).join("\n")}`)
    .action(async () => {
      const flags = command.opts<Flags & ClientFlags>();
      const connection = parseConnectionString(flags.connectionString);
      const apiFor = (path: string, lifetimeMs?: number): OperationsClient => {
        const token = (): string => tokenFor(connection, path, Date.now(), lifetimeMs) ?? "";
        return new OperationsClient({
          baseUrl: connection.baseUrl,
          token: connection.credential === null ? undefined : token,
        });
      };
      await action({ api: apiFor(""), lastingApi: apiFor, flags, args: command.args }).catch((error: unknown) => {
        throw new Error(escapeControls(explain(error, connection.baseUrl)));
      });
    });
}

/** `fetch` says only that it failed, and keeps the reason in its cause. */
export function explain(error: unknown, baseUrl: string): string {
  if (!(error instanceof Error)) return String(error);
  if (error instanceof ApiError && error.setting !== undefined) {
    const { name, allowed } = error.setting;
    return `${SETTING_ROWS.find(({ key }) => key === name)?.flag?.usage.split(" ")[0] ?? name} must be ${allowed}.`;
  }
  if (error instanceof ApiError || !(error instanceof TypeError && error.cause instanceof Error)) return error.message;
  const { code = "", message } = error.cause as NodeJS.ErrnoException;
  if (code === "ECONNREFUSED")
    return `Nothing answers at ${baseUrl}. Is the server running, and the connection string right?`;
  const advice = /CERT|SIGNATURE/.test(code)
    ? " To trust a local authority, set NODE_EXTRA_CA_CERTS to what `busway ca` prints."
    : "";
  return `The connection to ${baseUrl} failed: ${message || code}.${advice}`;
}
