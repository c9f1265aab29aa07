/**
 * Options for a `fetch` that must stay at its address: a redirect is then an answer that is not `ok`. With "error"
 * instead, Node stops heeding the request's signal at the next garbage collection, so a stalled body never times out.
 */
export const NO_REDIRECTS = { redirect: "manual" } as const;
