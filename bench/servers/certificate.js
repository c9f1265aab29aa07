import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";

/** A self-signed certificate for loopback, of the same kind for every server. */
export function makeCertificate(folder) {
  const [certFile, keyFile] = [join(folder, "server.pem"), join(folder, "server.key")];
  const request = "req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", [...request.split(" "), "-out", certFile, "-keyout", keyFile], { stdio: "pipe" });
  return { certFile, keyFile, ca: readFileSync(certFile) };
}
