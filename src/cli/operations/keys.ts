import { type Command, Option } from "commander";
import { NO_REVISION } from "../../api/route-table.ts";
import type { Key, ParametersOf } from "../../api/types.ts";
import { parseConnectionString } from "../../auth/connection-string.ts";
import { createSignature } from "../../auth/signature.ts";
import type { Right } from "../../model/authorization-rule.ts";
import { nameKey } from "../../model/definitions.ts";
import { KNOWN_RIGHTS } from "../../model/keys.ts";
import { oneOf } from "../../model/readers.ts";
import { parserOf, repeatable } from "../flags.ts";
import { type Invocation, runs } from "./connect.ts";
import { addYesFlag, type ConfirmFlags, confirm, formatFields, remark, report, reportList } from "./output.ts";
import { duration } from "./parsers.ts";
import { addRevisionFlag, type RevisionFlags } from "./revision-flag.ts";

interface HolderFlags {
  readonly entity?: string;
}

async function findKey({ api, flags, args: [name = ""] }: Invocation<HolderFlags>): Promise<Key> {
  const { items } = await api.call("listKeys", { path: flags.entity });
  const found = items.find((each) => nameKey(each.name) === nameKey(name));
  if (found === undefined) throw new Error(`There is no key '${name}'.`);
  return found;
}

/** So that a change reaches the key that was asked about, and not one that took its place meanwhile. */
function addressOf(key: Key, { entity, ifRevision }: HolderFlags & RevisionFlags): ParametersOf<"deleteKey"> {
  return { path: entity, name: key.name, ifRevision: ifRevision ?? key.revision };
}

function holds(connectionString: string, { secrets }: Key): boolean {
  const { credential } = parseConnectionString(connectionString);
  const known = [secrets?.primaryKey, secrets?.secondaryKey];
  return credential !== null && "key" in credential && known.includes(credential.key);
}

export function key(command: Command): void {
  const subcommand = (name: string, description: string): Command =>
    command
      .command(name)
      .description(description)
      .option("--entity <name>", "a queue, topic or relay, instead of the namespace");
  const named = (name: string, description: string): Command => subcommand(name, description).argument("<name>");
  const changing = (name: string, description: string): Command => addRevisionFlag(named(name, description));
  const withRights = (added: Command): Command =>
    added.requiredOption(
      "--rights <rights>",
      "Send, Listen, View or Manage; repeatable",
      repeatable(parserOf(oneOf(KNOWN_RIGHTS))),
    );

  runs<HolderFlags & { rights: Right[] }>(
    withRights(named("create", "Create a key, and print its connection string")),
    [
      "key create web --rights Send --entity orders",
      "key create worker --rights Send,Listen",
      "key create support --rights View",
    ],
    async ({ api, flags, args: [name = ""] }) => {
      const address = { path: flags.entity, name, ifRevision: NO_REVISION };
      const created = await api.call("putKey", address, { rights: flags.rights });
      await report(flags, created, created.secrets?.primaryConnectionString ?? "");
    },
  );

  runs<HolderFlags & RevisionFlags & { rights: Right[] }>(
    withRights(changing("update", "Change a key's rights, and keep its secrets")),
    ["key update worker --rights Listen"],
    async (invocation) => {
      const { api, flags } = invocation;
      const address = addressOf(await findKey(invocation), flags);
      const { name, rights, revision } = await api.call("putKey", address, { rights: flags.rights });
      await report(flags, { name, rights, revision }, `The key '${name}' now has the rights ${rights.join(", ")}.`);
    },
  );

  runs<HolderFlags>(subcommand("list", "List keys, without their secrets"), ["key list"], async ({ api, flags }) => {
    const keys = (await api.call("listKeys", { path: flags.entity })).items.map(({ name, rights }) => ({
      name,
      rights,
    }));
    await reportList(
      flags,
      keys,
      { NAME: ({ name }) => name, RIGHTS: ({ rights }) => rights.join(", ") },
      "There are no keys.",
    );
  });

  runs<HolderFlags>(
    named("show", "Show a key's secrets and connection strings"),
    ["key show worker"],
    async (invocation) => {
      const found = await findKey(invocation);
      await report(invocation.flags, found, formatFields(found));
    },
  );

  const which = new Option("--secret <which>", "the one to replace").choices(["primary", "secondary", "both"]);
  runs<HolderFlags & ConfirmFlags & RevisionFlags & { secret: "primary" | "secondary" | "both" }>(
    addYesFlag(changing("rotate", "Replace a secret, which cuts off whoever uses it")).addOption(
      which.default("primary"),
    ),
    ["key rotate worker --secret secondary"],
    async (invocation) => {
      const { api, flags } = invocation;
      const { secret } = flags;
      const old = await findKey(invocation);
      const what = secret === "both" ? "both secrets" : `the ${secret} secret`;
      await confirm(flags, `Replace ${what} of the key '${old.name}', and cut off whoever uses the old?`);
      const rotated = await api.call("rotateKey", addressOf(old, flags), { secret });
      await report(flags, rotated, formatFields(rotated));
      if (holds(flags.connectionString, old) && !holds(flags.connectionString, rotated)) {
        remark("This command's own connection string had that secret. Use the new one from now on.");
      }
    },
  );

  runs<HolderFlags & ConfirmFlags & RevisionFlags>(
    addYesFlag(changing("delete", "Delete a key")),
    ["key delete worker"],
    async (invocation) => {
      const { api, flags } = invocation;
      const old = await findKey(invocation);
      const { name } = old;
      await confirm(flags, `Delete the key '${name}', and cut off whoever uses it?`);
      await api.call("deleteKey", addressOf(old, flags));
      await report(flags, { deleted: name }, `Deleted the key '${name}'.`);
    },
  );

  runs<{ lifetime: number }>(
    command
      .command("sign")
      .description("Print a shared access signature made with the connection string's key. No server is asked")
      .argument("[path]", "what it is good for (default: the whole namespace)")
      .addOption(new Option("--lifetime <duration>", "how long it lasts").argParser(duration).default(3_600_000, "1h")),
    ["key sign orders", "key sign '$metrics' --lifetime 365d > metrics.token"],
    async ({ flags, args: [path = ""] }) => {
      const { baseUrl, credential } = parseConnectionString(flags.connectionString);
      if (credential === null || "token" in credential)
        throw new Error("The connection string has no key to sign with.");
      const expiresAtMs = Date.now() + flags.lifetime;
      const token = createSignature({ ...credential, resource: `${baseUrl}/${path}`, expiresAtMs });
      await report(flags, { token, expiresAtMs }, token);
    },
  );
}
