import type { DatabaseName } from "../data-directory.ts";
import type { Operations } from "./engine.ts";
import type { Commit } from "./messaging-writer.ts";

export type CommitRequest = { readonly operation: "commit" } & Commit;

export interface CallRequest {
  readonly operation: keyof Operations;
  readonly parameters: readonly [DatabaseName, ...unknown[]];
}

export type Request = CommitRequest | CallRequest | { readonly operation: "close" };

/** An error loses its class between threads. */
export interface Failure {
  readonly name: string;
  readonly message: string;
}

/** Requests are answered in order. One response answers a whole group of commits, with a value for each. */
export type Response = { readonly values: readonly unknown[] } | { readonly failure: Failure; readonly count: number };
