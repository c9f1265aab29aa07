import type { Page } from "playwright-core";
import { expect, test } from "vitest";
import { describeWithChromium, fill, press, textOf } from "../support/browser.ts";
import { dialog, toast, useConsole } from "../support/console.ts";
import { fileOf } from "../topology/config-parts.ts";

const PRUNE = "Also delete what the file lacks";

async function chooseFile(page: Page, name: string, buffer: Buffer) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Import")]);
  await chooser.setFiles({ name, mimeType: "application/octet-stream", buffer });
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
    await chooseFile(page, "Config.json", fileOf({ Queues }));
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

  test("is made of an ARM template and of Service Bus Explorer's export too, and Bicep is explained", async () => {
    const { api, open } = await setUp();
    const page = await open("entities");
    const queue = { type: "Microsoft.ServiceBus/namespaces/queues", apiVersion: "2024-01-01" };
    const template = {
      resources: [{ ...queue, name: "[concat('shop/', 'from-arm')]", properties: { maxDeliveryCount: 4 } }],
    };
    const exported = `<Entities xmlns="http://schemas.microsoft.com/servicebusexplorer">
      <Queues><Queue><Path>from-xml</Path><MaxDeliveryCount>4</MaxDeliveryCount></Queue></Queues>
    </Entities>`;
    for (const [path, text] of Object.entries({ "from-arm": JSON.stringify(template), "from-xml": exported })) {
      await chooseFile(page, path, Buffer.from(text));
      await textOf(page.getByRole("table", { name: "Plan" })).toContain(`Create queue ${path} MaxDeliveryCount: 4`);
      await press(dialog(page), "Import");
      await expect.poll(() => page.getByRole("dialog").count()).toBe(0);
      expect(await api.call("getEntity", { path })).toMatchObject({ settings: { maxDeliveryCount: 4 } });
    }
    await chooseFile(page, "main.bicep", Buffer.from("param name string = 'shop'\n"));
    await textOf(dialog(page)).toMatch(/cannot be imported.*Bicep/);
  });
});
