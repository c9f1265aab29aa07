import { execFileSync } from "node:child_process";
import { chownSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { silentLogger } from "../../../src/base/logger.ts";
import { ConnectionPool } from "../../../src/store/postgres/connection-pool.ts";
import { Connector } from "../../../src/store/postgres/connections/connector.ts";
import { readAddress } from "../../../src/store/postgres/url/address.ts";

/** A pool as a store has one, in an environment of the test's own. */
export function poolFor(url: string, env: Record<string, string>, logger = silentLogger) {
  const address = readAddress("store", url, env);
  const connector = new Connector(address, 10_000, logger);
  return new ConnectionPool({ connector, label: address.label, size: 1, deadlineMs: 10_000, admit: async () => {} });
}

/** Puts files into a directory, private to its owner, who for PostgreSQL's is not always us. */
export function writePrivate(directory: string, files: Record<string, string | Buffer>) {
  const { uid, gid } = statSync(directory);
  for (const [name, content] of Object.entries(files)) {
    writeFileSync(join(directory, name), content, { mode: 0o600 });
    chownSync(join(directory, name), uid, gid);
  }
}

/**
 * Two authorities, `ca` and `other`. `ca` signs `server`, for localhost and ::1, and `client`, for the role of that name.
 * `revoked.crl`, also in `lists/`, revokes the server's certificate and `empty.crl` does not.
 */
export function makeCertificates(directory: string) {
  const openssl = (line: string) => execFileSync("openssl", line.split(" "), { cwd: directory, stdio: "pipe" });
  const issue = (name: string, rest = "") =>
    openssl(
      `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=${name} ` +
        `-keyout ${name}.key -out ${name}.crt${rest}`,
    );
  const leaf = " -CA ca.crt -CAkey ca.key -addext basicConstraints=CA:FALSE";
  issue("ca");
  issue("other");
  issue("server", `${leaf} -addext subjectAltName=DNS:localhost,IP:::1`);
  issue("client", leaf);
  openssl("pkey -in client.key -aes128 -passout pass:secret-phrase -out locked.key");
  openssl("pkey -in client.key -outform DER -out client.der");
  writePrivate(directory, { index: "", "ca.conf": "[ca]\ndefault_ca=own\n[own]\ndatabase=index\ndefault_md=sha256\n" });
  const asAuthority = "ca -config ca.conf -cert ca.crt -keyfile ca.key";
  openssl(`${asAuthority} -gencrl -crldays 2 -out empty.crl`);
  openssl(`${asAuthority} -revoke server.crt`);
  openssl(`${asAuthority} -gencrl -crldays 2 -out revoked.crl`);
  execFileSync("mkdir", ["lists"], { cwd: directory });
  openssl("crl -in revoked.crl -out lists/revoked.crl");
  openssl("rehash lists");
  execFileSync("chmod", ["go-rwx", ...readdirSync(directory)], { cwd: directory });
}
