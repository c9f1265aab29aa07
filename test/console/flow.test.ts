import { expect, test } from "vitest";
import { describeWithChromium, fill, textOf } from "../support/browser.ts";
import { range } from "../support/bus.ts";
import { useConsole } from "../support/console.ts";

const subscription = (settings = {}) => ({ kind: "subscription", settings });

describeWithChromium("the flow page", () => {
  const { setUp } = useConsole();

  test("draws subscriptions, forwards and clients from left to right, with live rates", async () => {
    const { open, client, send } = await setUp({
      failures: {},
      shipping: { settings: { forwardDeadLettersTo: "failures" } },
      emails: {},
      orders: { kind: "topic" },
      "orders/Subscriptions/audit": subscription(),
      "orders/Subscriptions/billing": subscription(),
      "orders/Subscriptions/warehouse": subscription({ forwardTo: "shipping" }),
    });
    const sender = client.createSender("orders");
    for (const path of ["shipping", "orders/Subscriptions/billing"])
      client.createReceiver(path).subscribe({ processMessage: async () => {}, processError: async () => {} });
    await send("emails", [{ body: "waits" }]);
    const page = await open("flow");
    const box = (name: string) =>
      page.locator("[data-role=entity]", { has: page.getByRole("link", { name, exact: true }) });
    await expect
      .poll(async () => {
        await sender.sendMessages({ body: "order" });
        return page.locator(".wire-rate").count();
      })
      .toBe(7);
    await textOf(box("shipping")).toMatch(/[1-9]\S*\/s in .*Forwarded from warehouse/);
    await textOf(box("emails")).toContain("1 waiting");
    await textOf(box("failures")).toContain("Dead letters from shipping");
    await textOf(page.locator("[data-role=senders]")).toContain("1 sender to orders");
    expect(await page.locator("[data-role=receivers]").count()).toBe(2);
    const lefts = [];
    for (const name of ["orders", "warehouse", "shipping", "failures"]) lefts.push((await box(name).boundingBox())!.x);
    expect(lefts).toEqual([...new Set(lefts)].sort((left, right) => left - right));

    await page.getByRole("link", { name: "Follow shipping" }).click();
    await textOf(page.locator("[data-role=entity] .flow-name")).toBe("orders warehouse shipping failures");
  });

  test("bounds a large namespace, says what it left out, and finds it by name", async () => {
    const { open, api } = await setUp();
    const Queues = range(1200).map((n) => ({ Name: `queue-${n}`, Properties: n % 2 ? { ForwardTo: "sink" } : {} }));
    const Topics = [{ Name: "events", Subscriptions: range(300).map((n) => ({ Name: `reader-${n}` })) }];
    const config = { UserConfig: { Namespaces: [{ Name: "any", Queues: [{ Name: "sink" }, ...Queues], Topics }] } };
    await api.call("importConfig", {}, Buffer.from(JSON.stringify(config)));
    const page = await open("flow");
    await textOf(page.locator("[data-role^=hidden]")).toBe("594 more sources 294 more subscriptions");
    await textOf(page.getByRole("main")).toContain("602 separate flows");
    await fill(page, "Filter by name", "reader-299");
    await textOf(page.locator(".flow-name")).toMatch(/^events .*reader-299/);
    await page.getByRole("link", { name: /more subscriptions/ }).click();
    await textOf(page.locator("[data-role^=hidden]")).toBe("250 more subscriptions");
  });

  test("forwarding in a circle puts no box on another", async () => {
    const { open, api } = await setUp({
      a: {},
      b: { settings: { forwardTo: "a" } },
      c: { settings: { forwardTo: "b" } },
    });
    await api.call("updateEntity", { path: "a" }, { settings: { forwardDeadLettersTo: "c" } });
    const page = await open("flow");
    await expect.poll(() => page.locator(".flow path[data-kind]").count()).toBe(3);
    const places = await page.locator(".flow li").evaluateAll((boxes) => boxes.map((box) => box.getAttribute("style")));
    expect(new Set(places).size).toBe(3);
  });
});
