/** Fronts that are loaded when the first client needs them, which keeps their libraries out of start-up. */

import type { HttpFront, UpgradeFront } from "../model/fronts.ts";

export function lazy<T>(load: () => Promise<T>): () => Promise<T> {
  let loading: Promise<T> | undefined;
  return () => {
    loading ??= load();
    return loading;
  };
}

export function lazyHttpFront(front: () => Promise<HttpFront>): HttpFront {
  return {
    serve: async (exchange) => (await front()).serve(exchange),
    serveUnclaimed: async (exchange) => (await (await front()).serveUnclaimed?.(exchange)) ?? false,
  };
}

export function lazyUpgradeFront(front: () => Promise<UpgradeFront>): UpgradeFront {
  return { upgrade: async (exchange) => (await front()).upgrade(exchange) };
}
