import { expect, onTestFinished, test } from "vitest";
import { apiFor, finish } from "../gateway/operations/api.ts";
import { describeWithChromium, fill, press, textOf } from "../support/browser.ts";
import { choose, confirm, dialog, tab, toast, useConsole } from "../support/console.ts";
import { ROOT_KEY, ROOT_KEY_NAME, startSecuredServer } from "../support/secured-server.ts";

describeWithChromium("editing in the console", () => {
  const { openPage, setUp } = useConsole();

  test("keeps line ends, AMQP bodies and exact types through an edit and a copy", async () => {
    const { open, send, api, client } = await setUp({ jobs: {} });
    await send("jobs", [{ body: "one\r\ntwo\nthree\r\n", subject: "a\r\nb" }]);
    const applicationProperties = { size: 5 };
    await client.createSender("jobs").sendMessages({ body: { total: 5 }, bodyType: "value", applicationProperties });
    await finish(api.stream("deadLetter", { path: "jobs" }, {}));
    const page = await open("entities/jobs/dead-letters");
    await press(page, "Open message 1");
    await press(page, "Edit and resubmit");
    await page.getByLabel("Body", { exact: true }).press("Control+Home");
    await page.keyboard.type("zero\n1 ");
    await page.getByLabel("Subject").press("End");
    await page.keyboard.type("!");
    await press(dialog(page), "Resubmit");
    await press(page, "Open message 2");
    await textOf(dialog(page)).toContain("AMQP value");
    await press(page, "Edit and resubmit");
    await fill(page, "Body", '{"total":6}');
    await press(dialog(page), "Resubmit");
    await textOf(page.getByRole("main")).toContain("No dead letters");

    await tab(page, "Messages");
    await press(page, "Open message 4");
    await confirm(page, "Send a copy", "Send");
    await textOf(page.getByLabel("Counts")).toContain("Active 3");
    const [text, edited, copy] = await client.createReceiver("jobs").peekMessages(3);
    expect([String(text.body), text.subject]).toEqual(["zero\r\n1 one\r\ntwo\nthree\r\n", "a\r\nb!"]);
    for (const { _rawAmqpMessage } of [edited, copy]) {
      expect(_rawAmqpMessage).toMatchObject({ bodyType: "value", body: { total: 6 }, applicationProperties });
    }
    expect(copy.messageId).not.toBe(edited.messageId);
  });

  test("shows any body in hex, a page at a time", async () => {
    const { open, send } = await setUp({ jobs: {} });
    const bytes = Buffer.concat([Buffer.alloc(4096, 0xff), Buffer.from("end")]);
    await send("jobs", [{ body: "é\r\n" }, { body: bytes.toString("base64"), bodyEncoding: "base64" }]);
    const page = await open("entities/jobs");
    await press(page, "Open message 1");
    await choose(page, "Hex");
    await textOf(page.locator("pre")).toBe("0000 c3 a9 0d 0a ····");
    await press(page, "Close");
    await press(page, "Open message 2");
    await press(dialog(page), "Next page");
    await textOf(page.locator("pre")).toBe("1000 65 6e 64 end");
  });

  test("does not overwrite or bring back a key or a rule that changed meanwhile", async () => {
    const path = "events/Subscriptions/audit";
    const { open, api } = await setUp({ events: { kind: "topic" }, [path]: { kind: "subscription" } });
    const page = await open("entities/events/keys");
    await press(page, "New key");
    await fill(page, "Name", "web");
    await page.getByLabel("Manage", { exact: true }).check();
    await api.call("putKey", { path: "events", name: "web" }, { rights: ["Send"] });
    await press(page, "Save");
    await textOf(page.getByRole("alert")).toContain("The key 'web' already exists");
    await confirm(page, "Cancel", "Discard");
    await textOf(page.getByRole("article").locator(".badge")).toBe("Send");
    await press(page, "Change the rights");
    await api.call("deleteKey", { path: "events", name: "web" });
    await press(page, "Save");
    await textOf(page.getByRole("alert")).toContain("has been deleted");
    expect((await api.call("listKeys", { path: "events" })).items).toEqual([]);

    await page.goto(page.url().replace("events/keys", `${encodeURIComponent(path)}/rules`));
    await press(page, "New rule");
    await fill(page, "Name", "large");
    await choose(page, "Every message");
    await api.call("putRule", { path, name: "large" }, { filter: { kind: "false" } });
    await press(page, "Save");
    await textOf(page.getByRole("alert")).toContain("The rule 'large' already exists");
    expect((await api.call("listRules", { path })).items[1].filter).toEqual({ kind: "false" });
  });

  test("settings follow the server, and are not saved over an unseen change", async () => {
    const { open, api } = await setUp({ jobs: {} });
    const change = (settings: object) => api.call("updateEntity", { path: "jobs" }, { settings });
    const page = await open("entities/jobs/settings");
    const shown = (label: string) => expect.poll(() => page.getByLabel(label, { exact: true }).inputValue());
    await fill(page, "Lock duration", "6");
    await press(page, "Save changes");
    await textOf(page.getByRole("alert")).toBe("“Lock duration” must be from 5 seconds to 5 minutes.");
    await fill(page, "Lock duration", "2");
    await change({ maxDeliveryCount: 3, lockDurationMs: 30_000 });
    await shown("Maximum deliveries").toBe("3");
    await press(page, "Save changes");
    await textOf(page.getByRole("alert")).toContain("Someone else has changed “Lock duration”");
    await press(page, "Save changes");
    await textOf(toast(page)).toBe("Saved the settings");
    const { settings } = await api.call("getEntity", { path: "jobs" });
    expect(settings).toMatchObject({ maxDeliveryCount: 3, lockDurationMs: 120_000 });
    await change({ lockDurationMs: 45_000 });
    await shown("Lock duration").toBe("45");
  });

  test("refuses a name with ?, a loose date and a folded field, and says why", async () => {
    const { open, api } = await setUp();
    const page = await open("entities");
    await press(page, "New queue");
    await fill(page, "Name", "jobs?v2");
    await press(page, "Create");
    await textOf(page.getByRole("alert")).toContain("'jobs?v2' is not a valid queue name");
    await fill(page, "Name", "jobs");
    await page.getByText("Settings", { exact: true }).click();
    await fill(page, "Maximum deliveries", "many");
    await page.getByText("Settings", { exact: true }).click();
    await press(page, "Create");
    await textOf(dialog(page)).toContain("Maximum deliveries It must be a whole number");
    expect((await api.call("listEntities", {})).items).toEqual([]);
    await page.keyboard.press("Control+a");
    await page.keyboard.type("3\n");

    await press(page, "Send");
    await press(page, "Add property");
    await page.keyboard.type("due");
    await page.getByLabel("Property 1 type").selectOption("dateTime");
    await fill(page, "Property 1 value", "order 7");
    await press(dialog(page), "Send");
    await textOf(page.getByRole("alert")).toContain("'due' cannot be 'order 7'");
  });

  test("asks before it drops what was typed", async () => {
    const { open } = await setUp({ jobs: {} });
    const page = await open("entities/jobs");
    await press(page, "Send");
    await fill(page, "Body", "a long story");
    await page.keyboard.press("Escape");
    await press(page, "Keep editing");
    expect(await page.getByLabel("Body", { exact: true }).inputValue()).toBe("a long story");
    await confirm(page, "Close", "Discard");

    await tab(page, "Settings");
    await fill(page, "Notes", "mine");
    for (const leave of [() => tab(page, "Keys"), () => page.goBack()]) {
      await leave();
      await press(page, "Keep editing");
      expect([page.url(), await page.getByLabel("Notes").inputValue()]).toEqual([
        expect.stringContaining("/settings"),
        "mine",
      ]);
    }
    const asked = page.waitForEvent("dialog");
    await page.evaluate(() => void setTimeout(() => location.reload()));
    await (await asked).dismiss();
    await tab(page, "Keys");
    await press(dialog(page), "Discard");
    await textOf(page.getByRole("main")).toContain("No keys here yet");

    await tab(page, "Settings");
    await fill(page, "Notes", "of no use once the queue has gone");
    await confirm(page, "Delete queue", "Delete");
    await textOf(page.getByRole("main")).toContain("No entities yet");
  });

  test("offers no control that cannot work", async () => {
    const { open, send, api } = await setUp({ jobs: {}, carts: { settings: { requiresSession: true } } });
    await send("jobs", [{ body: "held" }]);
    await api.call("receive", { path: "jobs" }, {});
    await api.call("updateEntity", { path: "jobs" }, { settings: { status: "SendDisabled" } });
    const page = await open("entities/jobs");
    await press(page, "Open message 1");
    await textOf(dialog(page).locator("footer")).toBe("A receiver holds it, so it cannot be changed. Export");
    await press(page, "Close");
    expect(await page.getByRole("button", { name: "Send" }).count()).toBe(0);
    await page.goto(page.url().replace("/jobs", "/carts/settings"));
    await textOf(page.locator("form")).toMatch(/^(?!.*back-off).*Lock duration/);
    await page.getByRole("link", { name: "Keys" }).first().click();
    await page.getByRole("article", { name: ROOT_KEY_NAME }).waitFor();
    expect(await page.getByRole("button", { name: /Delete the key|Change the rights/ }).count()).toBe(0);
  });

  test("stays signed in when its own secret is replaced, in any namespace, and gives the new one", async () => {
    const secured = await startSecuredServer();
    onTestFinished(() => secured.stop());
    const root = `Endpoint=sb://localhost:${secured.port};SharedAccessKeyName=${ROOT_KEY_NAME};SharedAccessKey=${ROOT_KEY};UseDevelopmentEmulator=true`;
    await apiFor(root).call("createNamespace", { name: "team" }, {});
    const page = await openPage(`http://localhost:${secured.port}/#/keys`, {
      permissions: ["clipboard-read", "clipboard-write"],
    });
    await fill(page, "Connection string", root);
    await press(page, "Sign in");
    const copy = async (what: string) => {
      await press(page, `Copy the ${what} connection string`);
      return page.evaluate(() => navigator.clipboard.readText());
    };
    for (const name of ["default", "team"]) {
      await page.goto(`http://localhost:${secured.port}/#/keys?namespace=${name}`);
      await textOf(page.getByRole("article")).toContain(name === "team" ? "@team" : "Your login");
      await confirm(page, "Replace the primary secret", "Replace");
      const fresh = await copy("new");
      expect(await apiFor(fresh).call("getOwnNamespace", {})).toMatchObject({ name });
      await press(page, "Done");
      await expect.poll(() => copy("primary")).toBe(fresh);
      expect(await page.getByRole("alert").count()).toBe(0);
    }
    await expect(apiFor(root).call("getOwnNamespace", {})).rejects.toMatchObject({ code: "unauthorized" });
    await page.reload();
    await page.getByRole("article").waitFor();
  });
});
