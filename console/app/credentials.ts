/** A key is used once, to sign a token, and never stored. The token lasts as long as the browser's tab. */

// Browsers withhold their own cryptography from a page on plain HTTP that is not on this machine.
import { hmac } from "@noble/hashes/hmac.js";
import { sha256 } from "@noble/hashes/sha2.js";
import { parseConnectionString } from "../../src/auth/connection-string.ts";
import { formatSignature } from "../../src/auth/signature-format.ts";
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
