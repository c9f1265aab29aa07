import { readFileSync } from "node:fs";
import type { Page, Route } from "playwright-core";
import { expect, test } from "vitest";
import { finish, useNamespace } from "../gateway/operations/api.ts";
import { describeWithChromium, fill, press, textOf, useBrowser } from "../support/browser.ts";
import { HOUR, range, uniqueName } from "../support/bus.ts";

const dialog = (page: Page) => page.getByRole("dialog").last();
const main = (page: Page) => page.getByRole("main");
const toast = (page: Page) => page.locator(".toasts");
const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true });
const PHONE = { viewport: { width: 375, height: 720 } };

async function confirm(page: Page, name: string, answer = name) {
  await press(page, name);
  await press(dialog(page), answer);
}

async function chooseImport(page: Page, buffer: Buffer) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Import")]);
  await chooser.setFiles({ name: "messages.jsonl", mimeType: "text/plain", buffer });
}

describeWithChromium("the console says what happened to messages", () => {
  const { server, namespace, api } = useNamespace();
  const openPage = useBrowser();
  const open = (path: string, tab = "", options = {}) =>
    openPage(server.url(`/#/entities/${encodeURIComponent(path)}${tab}?namespace=${namespace.name}`), options);
  const send = (path: string, messages: object[]) => api.call("send", { path }, { messages } as never);
  const count = async (path: string) => (await finish(api.stream("countMessages", { path }, {}))).matched;
  const bodies = async (path: string) => (await api.call("browse", { path })).items.map(({ body }) => body);

  async function create(kind: "queue" | "topic" | "subscription", settings = {}, path = uniqueName()) {
    await api.call("createEntity", { path }, { kind, settings });
    return path;
  }

  test("export, purge and import under duplicate detection, and then new ids for just what was dropped", async () => {
    const path = await create("queue", { requiresDuplicateDetection: true });
    await send(
      path,
      range(20).map((n) => ({ body: `m${n}` })),
    );
    const page = await open(path);
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export")]);
    await confirm(page, "Purge");
    await textOf(toast(page)).toBe("Deleted 20 messages");
    await chooseImport(page, Buffer.concat([readFileSync(await download.path()), Buffer.from('{"body": "new"}')]));
    await press(dialog(page), "Import");
    await textOf(dialog(page)).toContain("Imported 1 message. Dropped: 20 messages whose ID");
    await press(page, "Import 20 duplicates with new IDs");
    await textOf(toast(page)).toBe("Imported 20 messages");
    expect(await bodies(path)).toEqual(["new", ...range(20).map((n) => `m${n}`)]);
  });

  test("five copies with one id, and a topic with no subscription", async () => {
    const path = await create("queue", { requiresDuplicateDetection: true, enablePartitioning: true });
    const page = await open(path);
    await press(page, "Send");
    await page.getByText("More fields").click();
    await fill(page, "Message ID", "one");
    await fill(page, "Copies", "5");
    await press(dialog(page), "Send");
    await textOf(dialog(page)).toContain("Stored 1 of 5 messages. Dropped: 4 messages");
    await press(page, "Send 4 with new IDs");
    await textOf(toast(page)).toBe("Sent 4 messages");
    expect(await count(path)).toBe(5);

    const topicPage = await open(await create("topic"));
    await press(topicPage, "Send");
    await fill(topicPage, "Body", "for nobody");
    await press(dialog(topicPage), "Send");
    await textOf(dialog(topicPage)).toMatch(/Nothing was stored .*1 message that no subscription took/);
    await press(topicPage, "Edit the message");
    expect(await topicPage.getByLabel("Body", { exact: true }).inputValue()).toBe("for nobody");
  });

  test("a purge heeds what is typed, gives its count, and takes a double click as one", async () => {
    const path = await create("queue");
    await send(path, [...Array(3000).fill({ body: "junk" }), { body: "keep" }]);
    const page = await open(path);
    const stops: string[] = [];
    page.on("request", (request) => request.url().includes("/operations/") && stops.push(request.url()));
    await fill(page, "Search messages", "junk ");
    await press(page, "Purge");
    await textOf(dialog(page)).toMatch(/whose body contains “junk” .* 3,000 messages right now/);

    // The second click of the pair goes to Cancel, wherever the layout has put it.
    const held: Route[] = [];
    await page.route(/\/purge/, (route) => void held.push(route));
    await press(dialog(page), "Purge");
    await textOf(dialog(page)).toContain("Deleting messages");
    await button(page, "Cancel").hover();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await expect.poll(() => held.length).toBe(1);
    await held[0].continue();
    await textOf(toast(page)).toBe("Deleted 3,000 messages");
    expect([stops, await bodies(path)]).toEqual([[], ["keep"]]);
  });

  test.each<[string, (page: Page) => Promise<unknown>]>([
    ["Escape", (page) => page.keyboard.press("Escape")],
    ["a double click on Cancel", (page) => button(page, "Cancel").dblclick()],
    ["leaving the page", (page) => page.goto(page.url().replace(/entities\/[^?]*/, "entities"))],
  ])("an import that is stopped by %s ends with its true count", async (_, stop) => {
    const path = await create("queue");
    const page = await open(path);
    await chooseImport(page, Buffer.from('{"body":"x"}\n'.repeat(100_000)));
    await press(dialog(page), "Import");
    await textOf(dialog(page)).toContain("of about 100,000");
    await stop(page);
    await textOf(dialog(page)).toMatch(/^Stopped Imported/);
    await textOf(dialog(page)).toBe(`Stopped Imported ${(await count(path)).toLocaleString("en-US")} messages. Done`);
  });

  test("scheduled messages show when they are due, can be dead-lettered, and come back for a later time", async () => {
    const path = await create("queue");
    await send(path, [{ body: "later", scheduledAtMs: Date.now() + 2.5 * HOUR }]);
    const page = await open(path, "", { ...PHONE, timezoneId: "UTC" });
    await textOf(page.locator("tbody")).toContain("Scheduled Due in 2 h");
    await page.getByLabel("Tick message 1").check();
    await confirm(page, "Dead-letter");
    await textOf(toast(page)).toBe("Dead-lettered 1 message");

    await main(page).getByRole("link", { name: "Dead letters" }).click();
    await page.getByLabel("Reasons").waitFor();
    await press(page, "Open message 1");
    await press(page, "Edit and resubmit");
    await page.getByText("More fields").click();
    await fill(page, "Schedule for", "2099-01-02T03:04");
    await press(dialog(page), "Resubmit");
    await textOf(toast(page)).toContain("Resubmitted 1 message, due Jan 2, 2099");
    expect((await api.call("browse", { path })).items).toMatchObject([{ dueAtMs: Date.UTC(2099, 0, 2, 3, 4) }]);
  });

  test("a search shows its match, on a phone too", async () => {
    const path = await create("queue", { retryBackoff: { initialDelayMs: 1000, multiplier: 2, maxDelayMs: 5000 } });
    const body = String.raw`{"padding":"${"x".repeat(5000)}","name":"M\u00fcller","tel":"\u002B4930123"}`;
    await send(path, [{ body, subject: "customer" }, { body: "other" }]);
    const page = await open(path, "", PHONE);
    for (const text of ["Müller", "+4930"]) {
      await fill(page, "Search messages", `${text} `);
      await page.keyboard.press("Enter");
      await textOf(page.locator("mark")).toBe(text);
      const [mark, cell] = [await page.locator("mark").boundingBox(), await page.locator("td:has(mark)").boundingBox()];
      expect(mark!.x + mark!.width).toBeLessThanOrEqual(cell!.x + cell!.width);
    }
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(375);
  });

  test("ticks last across pages, and one whose message has gone is accounted for", async () => {
    const path = await create("queue");
    await send(path, Array(60).fill({ body: "x" }));
    const page = await open(path);
    for (const number of [1, 2]) await page.getByLabel(`Tick message ${number}`, { exact: true }).check();
    await press(page, "Next page");
    await page.getByLabel("Tick message 60").check();
    await textOf(main(page)).toContain("3 ticked, 2 not on this page");
    await page.getByLabel("Tick all on this page").check();
    await finish(api.stream("purge", { path }, { sequenceNumbers: ["2"] }));
    await confirm(page, "Delete");
    await textOf(dialog(page)).toContain("Deleted 11 messages. Not changed: 1 message that had gone");
    expect(await count(path)).toBe(48);
  });

  test("the rarest of many reasons can be chosen", async () => {
    const path = await create("queue");
    await send(
      path,
      range(100).map((n) => ({ body: `m${n}` })),
    );
    for (const n of range(100)) {
      const selection = { sequenceNumbers: [String(n + 1)] };
      await finish(api.stream("deadLetter", { path, deadLetterReason: `Reason ${n}` }, selection));
    }
    const page = await open(path, "/dead-letters");
    await press(page, "Show 60 more reasons");
    await button(page, "Show 28 more reasons").waitFor();
    await fill(page, "Find a reason", "on 99");
    await page.getByRole("button", { name: "Reason 99" }).click();
    await confirm(page, "Resubmit all", "Resubmit");
    await textOf(toast(page)).toBe("Resubmitted 1 message");
    expect(await bodies(path)).toEqual(["m99"]);
  });

  test("a subscription imports for itself alone, or for its whole topic", async () => {
    const topic = await create("topic");
    const own = await create("subscription", {}, `${topic}/Subscriptions/own`);
    const other = await create("subscription", {}, `${topic}/Subscriptions/other`);
    const page = await open(own);
    await chooseImport(page, Buffer.from('{"body": "mine"}'));
    await press(dialog(page), "Import");
    await textOf(toast(page)).toBe("Imported 1 message");
    await chooseImport(page, Buffer.from('{"body": "ours"}{"body": "too"}'));
    await page.getByRole("radio", { name: "The whole topic" }).check();
    await press(dialog(page), "Import");
    await textOf(toast(page)).toBe("Imported 2 messages");
    expect([await bodies(own), await bodies(other)]).toEqual([
      ["mine", "ours", "too"],
      ["ours", "too"],
    ]);
  });

  test("a purge by a filter that is not valid says why, and cannot be confirmed", async () => {
    const path = await create("queue");
    await send(path, [{ body: "x" }]);
    const page = await open(path);
    await main(page).getByRole("combobox").first().selectOption({ label: "SQL filter" });
    await fill(page, "Search messages", "a = =");
    await press(page, "Purge");
    await textOf(dialog(page)).toContain("The SQL filter is not valid");
    await expect.poll(() => dialog(page).getByRole("button", { name: "Purge" }).isDisabled()).toBe(true);
  });

  test("what cannot work is not offered", async () => {
    const path = await create("queue");
    await send(path, [{ body: "held" }]);
    await api.call("receive", { path }, {});
    await api.call("updateEntity", { path }, { settings: { status: "SendDisabled" } });
    const page = await open(path);
    await page.getByRole("radio", { name: "Locked" }).check();
    await textOf(page.locator(".messages .actions")).toBe("Export");
    await page.getByLabel("Tick message 1").check();
    await textOf(page.locator(".messages .actions")).toBe("Export");
    expect([await button(page, "Send").count(), await page.getByRole("radio", { name: "Retrying" }).count()]).toEqual([
      0, 0,
    ]);
  });

  test("a subscription stops offering to send once its topic takes no messages", async () => {
    const topic = await create("topic");
    const path = `${topic}/Subscriptions/all`;
    await api.call("createEntity", { path }, { kind: "subscription" });
    const page = await open(path);
    await button(page, "Send to topic").waitFor();
    await api.call("updateEntity", { path: topic }, { settings: { status: "SendDisabled" } });
    await button(page, "Send to topic").waitFor({ state: "detached" });
  });
});
