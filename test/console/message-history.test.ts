import { expect, test } from "vitest";
import { finish } from "../gateway/operations/api.ts";
import { describeWithChromium, fill, press, textOf } from "../support/browser.ts";
import { takeOne } from "../support/bus.ts";
import { confirm, dialog, rows, tab, toast, useConsole } from "../support/console.ts";

const KEPT = { historyMs: 3_600_000 };

describeWithChromium("history in the console", () => {
  const { setUp } = useConsole();

  test("an ID leads to a timeline across entities, and erasing empties it", async () => {
    const { open, client, api } = await setUp({
      shipping: { settings: KEPT },
      orders: { kind: "topic", settings: KEPT },
      "orders/Subscriptions/warehouse": { kind: "subscription", settings: { forwardTo: "shipping" } },
    });
    const messageId = "order/7?<b>'";
    await client.createSender("orders").sendMessages({ body: "parcel", messageId, correlationId: "cart-1" });
    const receiver = client.createReceiver("shipping");
    await receiver.abandonMessage(await takeOne(receiver));
    const reason = { deadLetterReason: "NoAddress", deadLetterErrorDescription: "" };
    await receiver.deadLetterMessage(await takeOne(receiver), reason);

    const page = await open("entities");
    await page.getByRole("heading", { name: "Entities" }).waitFor();
    await page.keyboard.press("Control+k");
    await dialog(page).getByRole("searchbox").fill("cart-1");
    await page.keyboard.press("Enter");
    const story = page.getByRole("region", { name: `Message ${messageId}` });
    await textOf(story).toMatch(/sent.*warehouse.*forwarded.*delivered.*abandoned.*delivered.*NoAddress/i);
    await textOf(rows(page)).toMatch(/shipping \/ dead letters.*parcel/);
    await page.getByRole("button", { name: /^Open message/ }).click();
    await textOf(dialog(page)).toMatch(/Died \w+ \d+, \d{4}.*Timeline.*NoAddress/);
    await page.keyboard.press("Escape");

    await confirm(page, "Erase");
    await textOf(dialog(page)).toContain("1 copy is still waiting");
    await press(dialog(page), "Done");
    await finish(api.stream("purge", { path: "shipping/$DeadLetterQueue" }, {}));
    await confirm(page, "Erase");
    await textOf(page.getByRole("main")).toContain("Nothing recorded under this ID");
  });

  test("with history off it finds what waits, and who holds a session", async () => {
    const { open, client, send } = await setUp({ carts: { settings: { requiresSession: true } } });
    await send("carts", [
      { body: "wanted", sessionId: "it's-7" },
      { body: "other", sessionId: "8" },
    ]);
    await client.acceptSession("carts", "it's-7");
    const page = await open("trace");
    await page.getByRole("searchbox").fill(" it's-7 ");
    await page.keyboard.press("Enter");
    await textOf(page.getByRole("main")).toMatch(/holds this session.*History is off everywhere.*1 match in 2 waiting/);
    await textOf(rows(page)).toContain("wanted");
  });

  test("one click turns history on, and finished messages are searched, replayed and erased", async () => {
    const { open, client, send, bodies } = await setUp({ invoices: {} });
    const page = await open("entities/invoices");
    await tab(page, "History");
    await press(page, "Turn history on");
    await textOf(page.getByRole("main")).toContain("keeps its history for 7 d");

    const all = ["paid 1", "due 2", `paid 3 ${"x".repeat(3000)} end`];
    await send(
      "invoices",
      all.map((body, index) => ({ body, messageId: `id-${index}` })),
    );
    const receiver = client.createReceiver("invoices");
    for (const _ of all) await receiver.completeMessage(await takeOne(receiver));
    await receiver.close();
    await press(page, "Search again");
    await textOf(rows(page)).toMatch(/paid 1 Completed.*due 2 Completed.*paid 3/);

    await page.getByLabel("Tick message 2").check();
    await confirm(page, "Replay");
    await textOf(toast(page)).toContain("Replayed 1 message");
    await fill(page, "Search messages", "paid");
    await press(page, "Replay all");
    await textOf(dialog(page)).toContain("2 messages");
    await press(dialog(page), "Replay");
    await textOf(toast(page)).toContain("Replayed 2 messages");
    expect(await bodies("invoices")).toEqual([all[1], all[0], all[2]]);

    await press(page, "Open message 3");
    await textOf(dialog(page)).toMatch(/x end.*Timeline.*completed/i);
    await confirm(page, "Erase");
    await press(page, "Done");
    await textOf(rows(page)).toMatch(/^1 paid 1 Completed(?!.*paid 3)/);
  });
});
