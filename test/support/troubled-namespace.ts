import { apiFor, finish } from "../gateway/operations/api.ts";
import { range } from "./bus.ts";

interface Server {
  readonly connectionString: string;
  advanceClock(advanceMs: number): Promise<unknown>;
}

/** Some messages here have waited for ten minutes. `quiet` more queues are empty. */
export async function troubledNamespace(server: Server, quiet = 0) {
  const namespace = await apiFor(server.connectionString).call("createThrowawayNamespace", {});
  return { ...namespace, ...(await makeTrouble(server, namespace.connectionString, quiet)) };
}

export async function makeTrouble(server: Server, connectionString: string, quiet = 0) {
  const api = apiFor(connectionString);
  const send = (path: string, count: number) =>
    api.call("send", { path }, { messages: range(count).map(() => ({ body: "x" })) });
  const Queues = [
    ...[
      "abandoned",
      "audit-old",
      "failing",
      "reaudit",
      ...range(quiet).map((n) => `quiet-${String(n).padStart(3, "0")}`),
    ].map((Name) => ({ Name })),
    { Name: "deep", Properties: { EnablePartitioning: true } },
  ];
  const Topics = [{ Name: "events", Subscriptions: [{ Name: "Audit" }, { Name: "mail" }] }];
  await api.call(
    "importConfig",
    {},
    Buffer.from(JSON.stringify({ UserConfig: { Namespaces: [{ Name: "any", Queues, Topics }] } })),
  );
  await send("abandoned", 3);
  await send("failing", 2);
  await finish(api.stream("deadLetter", { path: "failing" }, {}));
  await server.advanceClock(600_000);
  await send("events", 7);
  await finish(api.stream("deadLetter", { path: "events/Subscriptions/mail" }, {}));
  await send("deep", 40);
  return { connectionString, api, send };
}
