import { expect, test } from "vitest";
import { finish } from "../gateway/operations/api.ts";
import { describeWithChromium, fill, press, textOf } from "../support/browser.ts";
import { choose, dialog, rows, useConsole } from "../support/console.ts";

describeWithChromium("the audit page", () => {
  const { setUp } = useConsole();

  test("lists, filters, pages and opens records", async () => {
    await setUp({ elsewhere: {} });
    const { api, open, send } = await setUp({ orders: {} });
    for (let index = 0; index < 50; index++)
      await api.call("createEntity", { path: `filler-${index}` }, { kind: "queue" });
    await send("orders", [{ body: "one" }, { body: "two" }]);
    await finish(api.stream("purge", { path: "orders" }, { filter: "'<b>' = '<b>'" }));
    await expect(api.call("deleteEntity", { path: "missing" })).rejects.toThrow();

    const page = await open("audit");
    // Opening another namespace fetches its root key.
    await textOf(rows(page).first()).toMatch(/^Show root key/);
    await textOf(rows(page).nth(2)).toMatch(/^Purge 2 messages orders RootManageSharedAccessKey .*Done/);
    await press(page, "Purge");
    await textOf(dialog(page)).toContain("Filter '<b>' = '<b>'");
    await page.keyboard.press("Escape");
    await press(page, "Next page");
    await textOf(rows(page).last()).toContain("Create namespace");

    await page.getByLabel("Outcome", { exact: true }).selectOption("refused");
    await textOf(rows(page)).toMatch(/^Delete entity missing \S+ \S+ Refused[^A-Z]*$/);
    await page.getByLabel("Outcome", { exact: true }).selectOption("");
    await fill(page, "Filter by key, address or entity", "elsewhere");
    await textOf(page.getByRole("main")).toContain("No records match");
    await choose(page, "All");
    await textOf(rows(page)).toMatch(/^Create queue \S+ elsewhere/);
  });
});
