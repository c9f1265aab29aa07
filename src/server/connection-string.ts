import { DEVELOPMENT_KEY, ROOT_KEY_NAME } from "../model/keys.ts";

/** The last part is what makes the SDKs use the port as given, and without TLS. */
export function plaintextConnectionString(authority: string, key = DEVELOPMENT_KEY, keyName = ROOT_KEY_NAME): string {
  return `Endpoint=sb://${authority};SharedAccessKeyName=${keyName};SharedAccessKey=${key};UseDevelopmentEmulator=true`;
}
