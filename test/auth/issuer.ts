import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { exportJWK, generateKeyPair, type JWTPayload, SignJWT } from "jose";

export const AUDIENCE = "https://servicebus.azure.net";
export const inSeconds = (seconds: number) => Math.floor(Date.now() / 1000) + seconds;

/** An OpenID Connect issuer on loopback. */
export async function launchIssuer(configuration: object = {}) {
  let signer = { kid: "", ...(await generateKeyPair("ES256")) };
  const issuer = {
    url: "",
    isUp: true,
    requests: 0,
    stop: (): void => void server.close().closeAllConnections(),
    async rotate() {
      signer = { kid: `${signer.kid}k`, ...(await generateKeyPair("ES256")) };
    },
    token(claims: JWTPayload, { kid, privateKey } = signer) {
      const payload = { iss: issuer.url, aud: AUDIENCE, sub: "app", exp: inSeconds(3600), ...claims };
      return new SignJWT(payload).setProtectedHeader({ alg: "ES256", kid }).sign(privateKey);
    },
  };
  await issuer.rotate();
  const server = createServer(async ({ url }, response) => {
    issuer.requests++;
    const isDiscovery = url === "/realm/.well-known/openid-configuration";
    const keys = [{ ...(await exportJWK(signer.publicKey)), kid: signer.kid }];
    response
      .writeHead(issuer.isUp ? 200 : 503)
      .end(JSON.stringify(isDiscovery ? { ...configuration, jwks_uri: `${issuer.url}/keys` } : { keys }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  issuer.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/realm`;
  return issuer;
}
