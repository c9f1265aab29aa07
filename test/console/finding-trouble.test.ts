import type { Page } from "playwright-core";
import { beforeAll, expect, test } from "vitest";
import { describeWithChromium, fill, press, textOf, useBrowser } from "../support/browser.ts";
import { useServer } from "../support/server.ts";
import { troubledNamespace } from "../support/troubled-namespace.ts";

const names = (page: Page) => textOf(page.locator("tbody .row-opener"));

describeWithChromium("finding trouble in the console", () => {
  const server = useServer();
  const openPage = useBrowser();
  let troubled: Awaited<ReturnType<typeof troubledNamespace>>;
  beforeAll(async () => {
    troubled = await troubledNamespace(server, 300);
  });
  const open = (path: string, query = "", options = {}) =>
    openPage(server.url(`/#/${path}?namespace=${troubled.name}${query}`), options);

  test("the first page leads with what needs attention, and leads to it", async () => {
    const page = await open("entities");
    const attention = page.getByRole("region", { name: "Attention" });
    await textOf(attention).toMatch(
      /^3 need attention .* abandoned No receiver 3 waiting, the oldest for 10.* mail .* 7 dead letters/,
    );
    await press(attention, "Dead letters 2");
    await names(page).toBe("events / mail failing");
    await attention.getByRole("link", { name: "failing" }).click();
    await textOf(page.locator(".tabs [aria-current=page]")).toContain("Dead letters");
  });

  test("headings sort, and conditions filter, over queues and subscriptions", async () => {
    const page = await open("entities");
    await press(page, "Active");
    await names(page).toMatch(/^deep events events \/ Audit abandoned /);
    await press(page, "Filter");
    await fill(page, "Value", "many");
    await press(page, "Apply");
    await textOf(page.getByRole("alert")).toContain("Active cannot be 'many'");
    await fill(page, "Value", "5");
    await press(page, "Apply");
    await press(page, "Active");
    await names(page).toBe("events events / Audit deep");
    await page.reload();
    await names(page).toBe("events events / Audit deep");
    await press(page, "Remove the filter Active above 5");
    await textOf(page.getByRole("main")).toContain("308 entities");
  });

  test("Back keeps the filter and both scrolls, and a new visit starts afresh", async () => {
    const page = await open("entities");
    await fill(page, "Filter by name", "quiet");
    await textOf(page.getByRole("main")).toContain("300 entities");
    await page.getByRole("link", { name: "quiet-000" }).press("End");
    const link = page.getByRole("link", { name: "quiet-290" });
    await link.hover();
    const scrolls = () => page.evaluate(() => [scrollY, document.querySelector(".virtual")?.scrollTop]);
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(resolve)));
    const before = await scrolls();
    expect(before.every((px) => px! > 0)).toBe(true);
    await link.click();
    await textOf(page.locator("h1")).toBe("quiet-290");
    await page.goBack();
    await link.waitFor();
    await expect.poll(scrolls).toEqual(before);
    expect(await page.getByLabel("Filter by name").inputValue()).toBe("quiet");

    await page.getByRole("link", { name: "Entities" }).click();
    await names(page).toMatch(/^abandoned /);
    expect(await page.getByLabel("Filter by name").inputValue()).toBe("");
  });

  test("Go to finds a subscription, and an exact name comes first", async () => {
    const page = await open("entities");
    await page.getByRole("button", { name: "Go to" }).click();
    await page.getByRole("dialog").getByRole("searchbox").fill("audit ");
    await textOf(page.getByRole("dialog").getByRole("link").filter({ hasNotText: "trace this ID" })).toBe(
      "events / Audit subscription audit-old queue reaudit queue",
    );
    await page.keyboard.press("Enter");
    await textOf(page.locator("h1")).toBe("Audit");
  });

  test("a page says so while its answers are overdue, although nothing has failed", async () => {
    const page = await open("entities/deep");
    await textOf(page.getByLabel("Counts")).toContain("Active 40");
    let thaw = () => {};
    const thawed = new Promise<void>((resolve) => {
      thaw = resolve;
    });
    await page.route(/\$api/, (route) => thawed.then(() => route.continue()));
    await textOf(page.getByRole("main")).toMatch(/^This page is out of date. The last good answer came \d+ s ago/);
    thaw();
    await textOf(page.getByRole("main")).not.toContain("out of date");
  });

  test("it fits a phone, where what the list is sorted by stays in view", async () => {
    const page = await open("entities", "&sort=oldestAge", { viewport: { width: 375, height: 700 } });
    await textOf(page.getByRole("columnheader")).toBe("Name Active Oldest");
    for (const [path, sign] of [
      ["entities", "need attention"],
      ["entities/events", "2 subscriptions"],
      ["map", "Stores"],
      ["namespaces", "default"],
    ]) {
      await page.goto(server.url(`/#/${path}?namespace=${troubled.name}`));
      await textOf(page.getByRole("main")).toContain(sign);
      const tooWide = await page.evaluate(() =>
        [...document.querySelectorAll("html, main .card")]
          .filter((each) => each.scrollWidth > each.clientWidth)
          .map((each) => each.className),
      );
      expect(tooWide, path).toEqual([]);
    }
    expect(await page.getByRole("button", { name: "Delete default" }).count()).toBe(0);
  });

  test("a chart shows the hours before its page was opened", async () => {
    await server.advanceClock(5 * 3_600_000);
    const page = await open("entities/abandoned");
    await page.getByRole("radio", { name: "6 h" }).check();
    const backlog = page.getByRole("figure", { name: "Backlog" });
    const spots = async () =>
      (await backlog.locator("[data-measure=active] polyline").getAttribute("points"))!.split(" ");
    await textOf(page.getByLabel("Counts")).toContain("Recorded since");
    await expect.poll(async () => (await spots()).length).toBeGreaterThan(150);
    await backlog.locator(".canvas").hover();
    await textOf(backlog).toContain("Active 3 Dead letters 0");
  });
});
