/** A key is used once, to sign a token, and never stored. The token lasts as long as the browser's tab. */

// Browsers withhold their own cryptography from a page on plain HTTP that is not on this machine.
import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { parseConnectionString } from "../../src/auth/connection-string.ts";
import { formatSignature, SIGNATURE_PREFIX } from "../../src/auth/signature-format.ts";
import { nameKey } from "../../src/model/definitions.ts";
import { Store } from "../lib/store.ts";

const STORAGE_KEY = "busway.token";
const TOKEN_LIFETIME_MS = 12 * 3_600_000;

export const storedToken = new Store(sessionStorage.getItem(STORAGE_KEY));
storedToken.subscribe((token) =>
  token === null ? sessionStorage.removeItem(STORAGE_KEY) : sessionStorage.setItem(STORAGE_KEY, token),
);

function digestOf(signedText: string, key: string): string {
  const encoder = new TextEncoder();
  return btoa(String.fromCharCode(...hmac(sha256, encoder.encode(key), encoder.encode(signedText))));
}

/** For the server that gave this page, whatever endpoint the string names. */
export function tokenFrom(connectionString: string): string {
  const { credential } = parseConnectionString(connectionString);
  if (credential === null) throw new Error("The connection string needs SharedAccessKeyName and SharedAccessKey.");
  if ("token" in credential) return credential.token;
  const request = { ...credential, resource: `${location.origin}/`, expiresAtMs: Date.now() + TOKEN_LIFETIME_MS };
  return formatSignature(request, digestOf);
}

/** The same token, for as long, but signed with another secret. Null unless it is a signature. */
function signedWith(token: string, key: string): string | null {
  const fields = fieldsOf(token);
  const [resource, expiry] = [/[ &]sr=([^&]*)/.exec(token)?.[1], fields.get("se")];
  if (resource === undefined || expiry === null) return null;
  return token.replace(/([ &]sig=)[^&]*/, `$1${encodeURIComponent(digestOf(`${resource}\n${expiry}`, key))}`);
}

function fieldsOf(token: string): URLSearchParams {
  return new URLSearchParams(token.slice(SIGNATURE_PREFIX.length).replaceAll("+", "%2B"));
}

export function isSignedInWith(keyName: string, secret: string): boolean {
  const token = storedToken.value;
  const trial = token === null ? null : signedWith(token, secret);
  if (token === null || trial === null) return false;
  const fields = fieldsOf(token);
  const [signer = ""] = (fields.get("skn") ?? "").split("@");
  return nameKey(signer) === nameKey(keyName) && fieldsOf(trial).get("sig") === fields.get("sig");
}

/** Goes on with another secret of the key that signed in. */
export function switchSecret(secret: string): void {
  if (storedToken.value !== null) storedToken.set(signedWith(storedToken.value, secret));
}
