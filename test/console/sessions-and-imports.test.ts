import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { apiFor } from "../gateway/operations/api.ts";
import { describeWithChromium, fill, press, textOf, useBrowser } from "../support/browser.ts";
import { useServer } from "../support/server.ts";
import { BAD_STATE, startWorker } from "../support/stuck-worker.ts";

const PHONE = { viewport: { width: 375, height: 700 } };

const dialog = (page: Page) => page.getByRole("dialog").last();
const main = (page: Page) => page.getByRole("main");
const toast = (page: Page) => page.locator(".toasts");
const fileOf = (namespace: object) =>
  Buffer.from(JSON.stringify({ UserConfig: { Namespaces: [{ Name: "any", ...namespace }] } }));

async function expectToFit(page: Page) {
  const overflowing = await page.$$eval("html, .table, .dialog-body", (boxes) =>
    boxes.filter((box) => box.scrollWidth > box.clientWidth).map((box) => box.className),
  );
  expect(overflowing).toEqual([]);
}

async function chooseFile(page: Page, namespace: object) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Import")]);
  await chooser.setFiles({ name: "Config.json", mimeType: "application/json", buffer: fileOf(namespace) });
}

describeWithChromium("on a phone", () => {
  const server = useServer();
  const openPage = useBrowser();

  async function setUp(entities: object) {
    const { name, connectionString } = await apiFor(server.connectionString).call("createThrowawayNamespace", {});
    const api = apiFor(connectionString);
    await api.call("importConfig", {}, fileOf(entities));
    return {
      api,
      connectionString,
      open: (path: string) => openPage(server.url(`/#/${path}?namespace=${name}`), PHONE),
    };
  }

  async function stuck() {
    const { api, open, connectionString } = await setUp({
      Queues: [{ Name: "carts", Properties: { RequiresSession: true } }],
    });
    await api.call("setSessionState", { path: "carts", sessionId: "ann" }, BAD_STATE);
    await api.call("send", { path: "carts" }, { messages: [{ body: "1", sessionId: "ann" }] });
    const worker = startWorker(connectionString, "carts");
    await expect.poll(() => worker.states).toEqual(["bad"]);
    return { api, worker, page: await open("entities/carts/sessions") };
  }

  test("a stuck session is released with its state cleared", async () => {
    const { page, worker } = await stuck();
    await textOf(main(page)).toContain("billing-7");
    await expectToFit(page);
    await press(page, "Release ann");
    await textOf(dialog(page)).toMatch(/billing-7 at .* loses its lock.* may get this one again at once/);
    await page.getByRole("radio", { name: "Clear state" }).check();
    await press(dialog(page), "Release");
    await textOf(toast(page)).toMatch(/^Took the session from billing-7 at \S+ Cleared its state$/);
    await expect.poll(() => worker).toMatchObject({ states: ["bad", null], bodies: [1] });
  });

  test("its messages are dead-lettered, and the state of a held session is replaced by releasing it", async () => {
    const { page, worker, api } = await stuck();
    await press(page, "Release ann");
    await page.getByRole("radio", { name: "Replace state" }).check();
    await fill(page, "State", '"bad" ');
    await page.getByLabel("Dead-letter its messages").check();
    await fill(page, "Reason", "Poison");
    await expectToFit(page);
    await press(dialog(page), "Release");
    await textOf(toast(page)).toContain("Replaced its state. Dead-lettered 1 message");

    await api.call("send", { path: "carts" }, { messages: [{ body: "2", sessionId: "ann" }] });
    await textOf(page.getByRole("table")).toContain("billing-7");
    await expect.poll(() => worker.states).toHaveLength(2);
    await press(page, "State of ann");
    await fill(page, "State", '"good"');
    await press(page, "Release and replace state");
    await expect.poll(() => worker).toMatchObject({ states: ["bad", "bad", "good"], bodies: [2] });
  });

  test("a holder links to its connection, which the list finds by what it shows", async () => {
    const { page } = await stuck();
    await page.getByRole("link", { name: /billing-7/ }).click();
    await textOf(main(page)).toMatch(
      /Identifier billing-7 .*invoicing\/3.1.* Key RootManage.* Receives from carts .*ann/,
    );
    await expectToFit(page);
    const ownPage = page.url();
    await main(page).getByRole("link", { name: "Connections" }).click();
    await page.getByRole("searchbox").fill("nobody");
    await textOf(main(page)).toContain("No connections match");
    await page.getByRole("searchbox").fill("invoicing");
    await textOf(page.getByRole("table")).toMatch(/billing-7 .* ann/);
    await expectToFit(page);

    await page.getByRole("link", { name: "billing-7" }).click();
    expect(page.url()).toBe(ownPage);
    await press(page, "Drop");
    await textOf(dialog(page)).toContain("It holds 1 session");
    await press(dialog(page), "Drop");
    await textOf(main(page)).toContain("This connection has closed");
  });

  test("an import is not offered for a file that would be refused, and names the keys that it installs", async () => {
    const { api, open } = await setUp({ Queues: [{ Name: "orders" }] });
    const page = await open("entities");
    const Topics = [{ Name: "events", Subscriptions: [{ Name: "audit" }] }];
    await chooseFile(page, { Topics, Queues: [{ Name: "orders", Properties: { RequiresSession: true } }] });
    await textOf(dialog(page)).toMatch(/cannot be imported.*RequiresSession.*Nothing was changed/);
    expect(await dialog(page).getByRole("button").count()).toBe(1);
    await press(page, "Close");

    await chooseFile(page, {
      Topics,
      AuthorizationRules: [{ KeyName: "ops", PrimaryKey: "s3cret", Rights: ["Manage"] }],
    });
    await textOf(dialog(page)).toMatch(/creates 2 entities.* installs 1 key.* ops The whole namespace Manage New key/);
    await expectToFit(page);
    expect((await api.call("listEntities", {})).total).toBe(1);
    await press(page, "Import with 1 key");
    await textOf(dialog(page)).toMatch(/^Imported 2 created.* Installed 1 key .*ops The whole namespace Manage/);
  });

  test("deleting an empty forwarding target says what forwards to it, and needs its name", async () => {
    const { open } = await setUp({
      Queues: [{ Name: "archive" }, { Name: "orders", Properties: { ForwardTo: "archive" } }],
    });
    const page = await open("entities/archive/settings");
    await press(page, "Delete queue");
    await textOf(dialog(page)).toMatch(/holds no messages just now.* 'orders' forwards here.* dead-lettered/);
    await expectToFit(page);
    expect(await dialog(page).getByRole("button", { name: "Delete" }).isDisabled()).toBe(true);
    await fill(page, "Type archive to confirm", "archive");
    await press(dialog(page), "Delete");
    await textOf(toast(page)).toBe("Deleted the queue archive");
  });
});
