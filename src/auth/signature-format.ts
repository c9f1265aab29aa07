/** How a signature is written. It imports nothing, so that a browser can load it. */

export const SIGNATURE_PREFIX = "SharedAccessSignature ";

export interface SignatureRequest {
  /** A URL. The token is good for its path and everything under that. */
  readonly resource: string;
  readonly keyName: string;
  readonly key: string;
  readonly expiresAtMs: number;
}

/** `digestOf` gives HMAC-SHA256 in base64. */
export function formatSignature(
  { resource, keyName, key, expiresAtMs }: SignatureRequest,
  digestOf: (signedText: string, key: string) => string,
): string {
  const escapedResource = encodeURIComponent(resource);
  const expiry = Math.floor(expiresAtMs / 1000);
  const digest = encodeURIComponent(digestOf(`${escapedResource}\n${expiry}`, key));
  return `${SIGNATURE_PREFIX}sr=${escapedResource}&sig=${digest}&se=${expiry}&skn=${encodeURIComponent(keyName)}`;
}
