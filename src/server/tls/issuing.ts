/** Making certificates. The library is slow to load, so this file is imported only when one is needed. */

import "reflect-metadata";
import { createPrivateKey, createPublicKey, KeyObject, randomBytes, webcrypto } from "node:crypto";
import { isIP } from "node:net";
import * as x509 from "@peculiar/x509";
import type { KeyPair } from "../../gateway/listener/tls-terminator.ts";

const ALGORITHM = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
const DAY_MS = 86_400_000;
const AUTHORITY_DAYS = 3_650;
/** Apple's and Google's platforms refuse longer ones. */
const SERVER_DAYS = 397;
const NAME_CONSTRAINTS = "2.5.29.30";

/** With `previous`, keeps its key and subject, so that certificates already issued stay valid. */
export async function issueAuthority(names: readonly string[], previous: KeyPair | null): Promise<KeyPair> {
  const key = previous?.key ?? (await generateKey());
  const subject = previous
    ? new x509.X509Certificate(previous.cert).subject
    : `O=Busway, CN=Busway local authority ${randomBytes(4).toString("hex")}`;
  const publicKey = publicKeyOf(key);
  const certificate = await x509.X509CertificateGenerator.create({
    ...validFor(AUTHORITY_DAYS),
    ...(await signedWith(key)),
    subject,
    issuer: subject,
    publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(true, 0, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.keyCertSign | x509.KeyUsageFlags.cRLSign, true),
      new x509.Extension(NAME_CONSTRAINTS, true, permitOnly(names)),
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
    ],
  });
  return { key, cert: `${certificate.toString("pem")}\n` };
}

export async function issueServerCertificate(authority: KeyPair, names: readonly string[]): Promise<KeyPair> {
  const key = await generateKey();
  const publicKey = publicKeyOf(key);
  const certificate = await x509.X509CertificateGenerator.create({
    ...validFor(SERVER_DAYS),
    ...(await signedWith(authority.key)),
    subject: "O=Busway, CN=Busway server",
    issuer: new x509.X509Certificate(authority.cert).subjectName,
    publicKey,
    extensions: [
      new x509.BasicConstraintsExtension(false, undefined, true),
      new x509.KeyUsagesExtension(x509.KeyUsageFlags.digitalSignature, true),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
      new x509.SubjectAlternativeNameExtension(names.map((value) => ({ type: isIP(value) ? "ip" : "dns", value }))),
      await x509.SubjectKeyIdentifierExtension.create(publicKey),
      await x509.AuthorityKeyIdentifierExtension.create(publicKeyOf(authority.key)),
    ],
  });
  return { key, cert: `${certificate.toString("pem")}\n` };
}

async function generateKey(): Promise<string> {
  const { privateKey } = await webcrypto.subtle.generateKey(ALGORITHM, true, ["sign"]);
  return KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" }).toString();
}

function publicKeyOf(key: string): x509.PublicKey {
  return new x509.PublicKey(createPublicKey(key).export({ type: "spki", format: "pem" }).toString());
}

async function signedWith(
  key: string,
): Promise<{ signingKey: webcrypto.CryptoKey; signingAlgorithm: typeof ALGORITHM }> {
  const bytes = createPrivateKey(key).export({ type: "pkcs8", format: "der" });
  const signingKey = await webcrypto.subtle.importKey("pkcs8", bytes, ALGORITHM, false, ["sign"]);
  return { signingKey, signingAlgorithm: ALGORITHM };
}

/** Starts a day ago, for clients whose clocks are behind. */
function validFor(days: number): { notBefore: Date; notAfter: Date } {
  const startMs = Date.now() - DAY_MS;
  return { notBefore: new Date(startMs), notAfter: new Date(startMs + days * DAY_MS) };
}

/** The library has no class for name constraints (RFC 5280, section 4.2.1.10), so they are written in DER here. */
function permitOnly(names: readonly string[]): Uint8Array<ArrayBuffer> {
  const [sequence, permittedSubtrees, dnsName, ipAddress] = [0x30, 0xa0, 0x82, 0x87];
  const subtrees = names.map((name) => {
    if (isIP(name) === 0) return der(sequence, der(dnsName, Buffer.from(name)));
    const address = Buffer.from(new x509.GeneralName("ip", name).rawData).subarray(2);
    return der(sequence, der(ipAddress, address, Buffer.alloc(address.length, 0xff)));
  });
  return new Uint8Array(der(sequence, der(permittedSubtrees, ...subtrees)));
}

function der(tag: number, ...parts: readonly Buffer[]): Buffer {
  const content = Buffer.concat(parts);
  const { length } = content;
  const lengthBytes = length < 0x80 ? [length] : length < 0x100 ? [0x81, length] : [0x82, length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([tag, ...lengthBytes]), content]);
}
