import { expect, onTestFinished, test } from "vitest";
import { LocalUnit } from "../../../scripts/local-unit.js";
import { armClient, developmentToken, GROUP, SHOP } from "../../gateway/arm/client.ts";
import { deployment, MAIN, queue, resource } from "../../gateway/arm/templates.ts";
import { describeWithPostgres } from "../../support/postgres.ts";

const PLACE = { location: "northeurope" };
const ROOT_RULE = `${SHOP}/authorizationRules/RootManageSharedAccessKey`;

describeWithPostgres("Resource Manager on two gateways", () => {
  test("each call sees what the other gateway has just done", async () => {
    const unit = await LocalUnit.start({ brokers: 1, proxy: false });
    onTestFinished(() => unit.destroy());
    const token = await developmentToken("Manage");
    const [a, b] = unit.gateways.map(({ port }: { port: number }) => armClient(port, token));

    await Promise.all([a.succeed("PUT", GROUP, PLACE), b.succeed("PUT", `${GROUP}-2`, PLACE)]);
    const outputs = { key: { type: "string", value: `[listKeys('${ROOT_RULE}', '2021-11-01').primaryKey]` } };
    const resources = [
      resource("", "shop", {}, { ...PLACE, tags: { team: "é" } }),
      queue("shop/orders"),
      resource("topics", "shop/events"),
      resource("topics/subscriptions", "shop/events/all", { forwardTo: "orders" }),
      resource("topics/subscriptions/rules", "shop/events/all/big", { sqlFilter: { sqlExpression: "a > 1" } }),
    ];
    await Promise.all([a, b].map((each) => each.succeed("PUT", MAIN, deployment(resources, outputs))));
    const { changes } = (await b.succeed("POST", `${MAIN}/whatIf`, deployment(resources))).properties;
    expect(changes).toMatchObject(resources.map(() => ({ changeType: "NoChange" })));
    const { primaryKey } = await a.succeed("POST", `${ROOT_RULE}/listKeys`);
    expect((await b.get(MAIN)).properties.outputs.key.value).toBe(primaryKey);

    const renewed = await b.succeed("POST", `${ROOT_RULE}/regenerateKeys`, { keyType: "PrimaryKey" });
    expect((await a.succeed("POST", `${ROOT_RULE}/listKeys`)).primaryKey).toBe(renewed.primaryKey);
    await a.succeed("PATCH", SHOP, { tags: { team: "b" } });
    expect((await b.get(SHOP)).tags).toEqual({ team: "b" });
    await a.put(`${SHOP}/queues/orders`, { maxDeliveryCount: 3 });
    expect((await b.get(`${SHOP}/queues/orders`)).properties).toMatchObject({ maxDeliveryCount: 3, messageCount: 0 });

    await b.succeed("DELETE", GROUP);
    expect(await a.outcome("GET", SHOP)).toBe("404 ResourceNotFound");
    expect(await a.outcome("GET", GROUP)).toBe("404 ResourceGroupNotFound");
    expect(await a.outcome("GET", `${GROUP}-2`)).toBe("200");
  });
});
