/** What Azure's tools are told of this server as a cloud. */

export const CLOUD_NAME = "Busway";
export const TENANT_ID = "00000000-0000-0000-0000-000000000002";
/** The one that tools are offered. */
export const SUBSCRIPTION_ID = "00000000-0000-0000-0000-000000000001";

/** Unless the path begins with `adfs`, `az` first asks Azure whether it may trust the host. */
export const SIGN_IN_PATH = "/adfs/busway";

/** Who gives tools their tokens: this server in development mode, the OIDC issuer, or nobody. */
export type TokenSource = "development" | "issuer" | "none";
