import { expect, test } from "vitest";
import { apiFor } from "../../gateway/operations/api.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { useUnit } from "../../support/unit.ts";
import { connect } from "../clients.ts";

describeWithPostgres("a trace in a unit", () => {
  const unit = useUnit({ proxy: false, brokers: 2 });

  test("follows a message from one broker to another, through either gateway, also after a kill", async () => {
    const [near, far] = unit().gateways;
    const [end] = await unit().createQueues(1, { historyMs: 3_600_000 });
    let front = end;
    while (front.owner === end.owner)
      [front] = await unit().createQueues(1, { historyMs: 3_600_000, forwardTo: end.name });
    await connect(near).createSender(front.name).sendMessages({ messageId: "A-1", body: "paid" });
    const receiver = connect(far).createReceiver(end.name);
    const [message] = await receiver.receiveMessages(1);
    await receiver.completeMessage(message);
    const story = [
      { kind: "sent", path: front.name },
      { kind: "forwarded", path: front.name, to: end.name },
      { kind: "arrived", path: end.name, from: front.name },
      { kind: "delivered", path: end.name },
      { kind: "completed", path: end.name },
    ];
    const traceAt = async ({ connectionString }) =>
      (await apiFor(connectionString).call("trace", { messageId: "A-1" })).items;
    await expect.poll(() => traceAt(near)).toMatchObject(story);

    await unit().nodes.get(end.owner).kill();
    await unit().settled();

    expect(await traceAt(far)).toMatchObject(story);
  });
});
