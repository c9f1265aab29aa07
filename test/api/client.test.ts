import { setImmediate } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { useNamespace } from "../gateway/operations/api.ts";

const { bus, api } = useNamespace();

async function collectGarbage(): Promise<void> {
  setFlagsFromString("--expose-gc");
  await setImmediate();
  runInNewContext("gc()");
  await setImmediate();
}

test("a tail that has run for a while still ends when it is asked to", { timeout: 30_000 }, async () => {
  const { name: path } = await bus.queue();
  const leaving = new AbortController();
  const events = api.stream("tail", { path }, undefined, leaving.signal);
  await events.next();
  await collectGarbage();

  const rest = (async () => {
    for await (const { type } of events) expect(type).toBe("progress");
  })();
  leaving.abort();

  await expect(rest).rejects.toMatchObject({ name: "AbortError" });
});
