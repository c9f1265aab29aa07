import { once } from "node:events";
import { connect as connectTls } from "node:tls";
import { ServiceBusClient } from "@azure/service-bus";
import { expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { describeWithPostgres } from "../../support/postgres.ts";
import { startHaproxy, useUnit } from "../../support/unit.ts";
import { connect, receive } from "../clients.ts";

describeWithPostgres("two units behind one HAProxy", () => {
  const unitFor = (domain: string) =>
    useUnit({ gateways: 1, brokers: 1, stores: ["store-1"], proxy: false, flags: ["--hostname", domain] });
  const units = { east: unitFor("east.test"), west: unitFor("west.test") };

  test("the TLS server name chooses the unit, and its first label the namespace", async () => {
    const proxy = await startHaproxy("haproxy-units.cfg", {
      BUSWAY_EAST_DOMAIN: "east.test",
      BUSWAY_EAST_GATEWAY: `127.0.0.1:${units.east().port}`,
      BUSWAY_WEST_DOMAIN: "west.test",
      BUSWAY_WEST_GATEWAY: `127.0.0.1:${units.west().port}`,
    });
    onTestFinished(() => proxy.stop());

    for (const [name, unit] of Object.entries(units)) {
      const shop = await unit().api("namespaces/shop", { method: "PUT", body: {} });
      const [queue] = await unit().createQueues(1, {}, "shop");
      const ca = await (await fetch(`http://127.0.0.1:${unit().port}/$ca`)).text();
      const host = `shop.${name}.test`;
      // These names are in no DNS, so the connection is made by hand. It still checks the unit's certificate.
      const createConnection = () => connectTls({ host: "127.0.0.1", port: proxy.port, servername: host, ca });
      const key = /SharedAccessKey=([^;]+)/.exec(shop.connectionString)![1];
      const client = new ServiceBusClient(
        `Endpoint=sb://${host};SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=${key}`,
        {
          retryOptions: { maxRetries: 0 },
          webSocketOptions: { webSocket: WebSocket as never, webSocketConstructorOptions: { createConnection } },
        },
      );
      await client.createSender(queue.name).sendMessages({ body: name });
      await client.close();
      expect(await receive(connect(shop).createReceiver(queue.name), 1)).toMatchObject([{ body: name }]);
    }

    const stranger = connectTls({ host: "127.0.0.1", port: proxy.port, servername: "shop.north.test" });
    await expect(once(stranger, "secureConnect")).rejects.toMatchObject({ code: "ECONNRESET" });
  });
});
