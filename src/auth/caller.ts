import type { IncomingMessage } from "node:http";
import type { Caller } from "./authenticator.ts";

/** For a request that the listener has not described: only a program on a loopback name counts as no foreign page. */
export function httpCaller({ headers }: IncomingMessage): Caller {
  const host = headers.host ?? null;
  const isLoopback = /^(([\w-]+\.)?localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/i.test(host ?? "");
  return { host, foreignSite: !isLoopback || headers.origin !== undefined };
}
