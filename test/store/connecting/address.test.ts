import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { inspect } from "node:util";
import { Command } from "commander";
import { expect, test } from "vitest";
import { messagingStoreOption, messagingStoresOf } from "../../../src/cli/storage-flags.ts";
import { readAddress } from "../../../src/store/postgres/url/address.ts";
import { passwordFromFile } from "../../../src/store/postgres/url/client-files.ts";
import { temporaryDirectory } from "../../support/server.ts";

// Nothing here connects.
const read = (url: string, env = {}) => readAddress("store", url, { HOME: "/absent", USER: "me", ...env });

test.for([
  ["postgres://", "localhost:5432/me"],
  ["postgres://u:secret@a,b:1,[::1]:2/db?password=secret", "a:5432,b:1,[::1]:2/db"],
  ["postgres://u@a,b/?port=7", "a:7,b:7/u"],
  ["postgres://a?user=u@tenant", "a:5432/u@tenant"],
  ["postgres://%2Frun%2Fpg/db", "/run/pg:5432/db"],
  ["postgres:///db?hostaddr=127.0.0.2", "127.0.0.2:5432/db"],
])("%s is shown as %s", ([url, label]) => {
  expect(read(url!).label).toBe(`store at ${label}`);
});

test("another program's parameters are passed over by name, since version 1 started with them", () => {
  const address = read("postgres://a/db?schema=public&pgbouncer=true&constructor=x&port=7");
  expect(address).toMatchObject({ label: "store at a:7/db", passedOver: ["schema", "pgbouncer", "constructor"] });
});

test("no host means localhost, as in version 1, and then libpq's sockets", () => {
  expect(read("postgres:///db").hosts).toMatchObject([{ routes: ["localhost", "/var/run/postgresql", "/tmp"] }]);
});

test.for([
  ["postgres://u:secret", "A port must be"],
  ["postgres://u:1/secret@a/db", "percent-encoded"],
  ["postgres://u:x@y/secret@a/db", "percent-encoded"],
  ["postgres://u:1/x?secret=y@a/db", "a parameter that is not known"],
  ["postgres://a/db?password=x&secret=y", "What follows 'password'"],
  ["postgres://a/db?sslpassword=x&secret", "What follows 'sslpassword'"],
  ["postgres://a/db?sslmode=secret", "'sslmode' must be disable or"],
  ["postgres://a/db?sslmode", "'sslmode' has no value"],
  ["postgres://u:secret%00@a/db", "%00"],
  ["postgres://u:secret%ff@a/db", "not UTF-8"],
  ["postgres://u:secret@[::1/db", "square brackets"],
  ["host=a password=secret", "Write it as postgres://"],
  ["postgres://a/db?oauth_client_secret=secret", "'oauth_client_secret' is not supported"],
  ["postgres://a/db?gssencmode=require", "'gssencmode' must be"],
  ["postgres://a/db?sslcertmode=require", "'sslcertmode' must be"],
  ["postgres://a/db?target_session_attrs=prefer-standby", "because Busway must write"],
  ["postgres://a/db?require_auth=md5,!password", "'require_auth' must list"],
  ["postgres://a/db?sslnegotiation=direct&sslmode=prefer", "sslnegotiation=direct needs"],
  ["postgres://a,b/db?hostaddr=127.0.0.2", "as many"],
  ["postgres://a/db?hostaddr=b", "IP addresses"],
  ["postgres:///db?host=@abstract", "abstract socket"],
  ["postgres://a/db?pasword=secret", "'pasword' is not known. Did you mean 'password'?"],
  ["postgres://a/db?sslaccept=strict", "'sslaccept' is not known"],
])("%s is refused with no password in the error", ([url, words]) => {
  let error: unknown;
  try {
    read(url!);
  } catch (thrown) {
    error = thrown;
  }
  expect(String(error)).toContain("The URL of the store is not valid. ");
  expect(String(error)).toContain(words);
  expect(inspect(error).replace("oauth_client_secret", "")).not.toContain("secret");
});

test.for([
  ["/var/run/postgresql", "of localhost"],
  ["/tmp", "of the folder"],
  ["/srv/sockets", undefined],
])("for a socket in %s, the password file gives: %s", async ([folder, password]) => {
  const file = join(temporaryDirectory(), "pgpass");
  writeFileSync(file, "/tmp:*:*:*:of the folder\nlocalhost:5432:db:me:of localhost\n", { mode: 0o600 });
  expect(await passwordFromFile(file, [folder!, "5432", "db", "me"])).toBe(password);
});

test("one variable holds several stores, each with several hosts", () => {
  const stores = {
    one: "postgres://u:a,b=postgres@a:1,b:2/db?target_session_attrs=primary",
    two: "postgresql:///db?host=a,b&port=1,2&options=-c role=postgres",
    three: "postgres://a,b/db",
  };
  for (const separator of [" ", ",", ",\n"]) {
    const text = Object.entries(stores).map(([name, url]) => `${name}=${url}`);
    const command = new Command().addOption(messagingStoreOption());
    const flags = command.parse(["--messaging-store", text.join(separator)], { from: "user" }).opts();
    expect(Object.fromEntries(messagingStoresOf(flags.messagingStore))).toEqual(stores);
  }
});
