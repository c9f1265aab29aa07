/** A bundle of its own, which the console loads only where people sign in through an issuer. */

export { ErrorResponse, type User, UserManager, WebStorageStateStore } from "oidc-client-ts";
