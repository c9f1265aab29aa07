import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { describeWithChromium, fill, press, textOf } from "../support/browser.ts";
import { dialog, toast, useConsole } from "../support/console.ts";

const PRUNE = "Also delete what the file lacks";

async function chooseFile(page: Page, namespace: object) {
  const buffer = Buffer.from(JSON.stringify({ UserConfig: { Namespaces: [{ Name: "any", ...namespace }] } }));
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Import")]);
  await chooser.setFiles({ name: "Config.json", mimeType: "application/json", buffer });
}

describeWithChromium("the plan of an import", () => {
  const { setUp } = useConsole();
  const Queues = [
    { Name: "orders", Properties: { LockDuration: "PT30S" } },
    { Name: "new", Properties: { UserMetadata: "<b>bold</b>" } },
  ];

  async function planned() {
    const { api, open, send } = await setUp({ orders: {}, old: {} });
    await send("old", [{ body: "1" }, { body: "2" }]);
    const page = await open("entities");
    await chooseFile(page, { Queues });
    const names = async () => (await api.call("listEntities", {})).items.map(({ name }) => name);
    const { name } = await api.call("getOwnNamespace", {});
    const agree = async () => {
      await fill(dialog(page), `Type ${name} to confirm`, name);
      await press(dialog(page), "Import and delete");
    };
    return { api, page, names, agree, plan: page.getByRole("table", { name: "Plan" }) };
  }

  test("is shown setting by setting before anything changes, and what is left over stays", async () => {
    const { page, names, plan } = await planned();
    await textOf(plan).toContain(
      "Change queue orders LockDuration: PT1M -> PT30S Create queue new UserMetadata: <b>bold</b> Left over queue old 2 messages",
    );
    expect(await names()).toEqual(["old", "orders"]);
    await press(dialog(page), "Import");
    await textOf(toast(page)).toContain("1 created, 1 updated, 0 unchanged");
    expect(await names()).toEqual(["new", "old", "orders"]);
  });

  test("deletes only what it has shown, after the messages are counted and the namespace is named", async () => {
    const { api, page, names, agree, plan } = await planned();
    await page.getByLabel(PRUNE).check();
    await textOf(dialog(page)).toContain("It deletes 1 queue, with 2 messages.");
    await textOf(plan).toContain("Delete queue old 2 messages");
    expect(await page.getByRole("button", { name: "Import and delete" }).isDisabled()).toBe(true);

    await api.call("createEntity", { path: "meanwhile" }, { kind: "queue" });
    await agree();
    await textOf(dialog(page)).toMatch(/It deletes 2 queues.*has changed since the plan was made/);
    expect(await names()).toEqual(["meanwhile", "old", "orders"]);

    await agree();
    await textOf(toast(page)).toContain("1 created, 1 updated, 2 deleted, 0 unchanged");
    expect(await names()).toEqual(["new", "orders"]);
  });
});
