import { randomBytes } from "node:crypto";
import { expect, test } from "vitest";
import { Client } from "../../../bench/load/client.js";
import { describeWithPostgres } from "../../support/postgres.ts";
import { useUnit } from "../../support/unit.ts";
import { administer, connect } from "../clients.ts";

const SUBSCRIPTIONS = 110;

describeWithPostgres("a gateway apart from its broker", () => {
  const unit = useUnit({ gateways: 1, brokers: 1, stores: ["store-1"], proxy: false });

  test(`is pushed a 10 MB message for each of ${SUBSCRIPTIONS} waiting receivers, over a link that holds`, async () => {
    const administration = administer(unit());
    await administration.createTopic("wide", { maxMessageSizeInKilobytes: 20_480, maxSizeInMegabytes: 5_120 });
    const client = await Client.open({
      port: unit().port,
      user: "RootManageSharedAccessKey",
      password: "SAS_KEY_VALUE",
    });
    let received = 0;
    const message = (_number: number, deliveryId: number) => {
      client.accept(deliveryId);
      received++;
    };
    for (let index = 0; index < SUBSCRIPTIONS; index++) {
      await administration.createSubscription("wide", `s${index}`, { maxDeliveryCount: 1 });
      client.grant(await client.attachReceiver(`wide/Subscriptions/s${index}`, { message }), 1);
    }
    await connect(unit())
      .createSender("wide")
      .sendMessages({ body: randomBytes(10_000_000) });

    await expect.poll(() => received, { timeout: 120_000 }).toBe(SUBSCRIPTIONS);
    await expect.poll(async () => (await administration.getTopicRuntimeProperties("wide")).sizeInBytes).toBe(0);
    await client.close();
    expect([...unit().nodes.values()].flatMap(({ log }) => log).join("\n")).not.toMatch(/(Lost|Cut) the connection/);
  });
});
