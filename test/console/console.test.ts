import { once } from "node:events";
import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import WebSocket from "ws";
import { tokenFor } from "../../src/auth/client-token.ts";
import { parseConnectionString } from "../../src/auth/connection-string.ts";
import { finish } from "../gateway/operations/api.ts";
import { describeWithChromium, fill, OTHER_HOST, press, textOf } from "../support/browser.ts";
import { choose, confirm, dialog, rows, tab, toast, useConsole } from "../support/console.ts";
import { ROOT_KEY, ROOT_KEY_NAME, startSecuredServer } from "../support/secured-server.ts";
import { Program, ROOT, startServer } from "../support/server.ts";
import { asShown, BARE_NUMBERS, COUNTS, DURATIONS, TYPED_VALUES } from "../support/spellings.ts";

describeWithChromium("the console", () => {
  const { server, openPage, setUp } = useConsole();

  test("creates, changes and deletes a queue, and what it sends reaches an SDK", async () => {
    const { open, api, client } = await setUp();
    const page = await open("entities");
    await press(page, "New queue");
    await fill(page, "Name", "not a name!");
    await press(page, "Create");
    await textOf(page.getByRole("alert")).toContain("not a name!");
    await fill(page, "Name", "shop/orders");
    await page.getByText("Settings").click();
    await page.getByLabel("Retry back-off").check();
    await fill(page, "First delay", "7");
    await press(page, "Create");

    await press(page, "Send");
    await fill(page, "Body", "hello");
    await press(page, "Add property");
    await page.keyboard.type("total");
    await page.getByLabel("Property 1 type").selectOption("int");
    await fill(page, "Property 1 value", "42");
    await fill(page, "Copies", "3");
    await press(dialog(page), "Send");
    await textOf(page.getByLabel("Counts")).toContain("Active 3 Locked 0");
    const [message] = await client.createReceiver("shop/orders").receiveMessages(1);
    expect([String(message.body), message.applicationProperties]).toEqual(["hello", { total: 42 }]);
    await textOf(page.getByLabel("Counts")).toContain("Active 3 Locked 1");
    await expect.poll(() => page.getByLabel("Backlog").locator("polyline").count()).toBe(2);

    await tab(page, "Settings");
    await fill(page, "Message time to live", "90");
    await press(page, "Save changes");
    await textOf(toast(page)).toBe("Saved the settings");
    expect((await api.call("getEntity", { path: "shop/orders" })).settings).toMatchObject({
      defaultTimeToLiveMs: 90 * 60_000,
      retryBackoff: { initialDelayMs: 7000, multiplier: 2 },
    });

    await press(page, "Delete queue");
    expect(await dialog(page).getByRole("button", { name: "Delete" }).isDisabled()).toBe(true);
    await fill(page, "Type shop/orders to confirm", "shop/orders");
    await press(dialog(page), "Delete");
    await textOf(page.getByRole("main")).toContain("No entities yet");
  });

  test("takes the spellings that files and flags take, and no others", async () => {
    const { open, api } = await setUp({ jobs: {} });
    const page = await open("entities/jobs");
    // Typing is slow, so each type gets its last spelling that is taken and its last that is not.
    const chosen = new Map(TYPED_VALUES.map((row) => [`${row[0]} ${row[2] === null}`, row]));
    const typed = [
      ...[...chosen.values()].map(([type, text, value]) => [type, text, asShown(type, value)] as const),
      ...BARE_NUMBERS.map(([text, type, value]) => ["number", text, asShown(type, value)] as const),
    ];
    const type = async (row: number, [name, text]: (typeof typed)[number]) => {
      await page.getByLabel(`Property ${row} type`, { exact: true }).selectOption(name);
      await fill(page, `Property ${row} value`, text);
    };
    await press(page, "Send");
    await press(page, "Add property");
    await page.keyboard.type("p");
    for (const refused of typed.filter(([, , shown]) => shown === null)) {
      await type(1, refused);
      await page.keyboard.press("Enter");
      await textOf(page.getByRole("alert")).toContain(`'p' cannot be '${refused[1]}'`);
    }
    await press(page, "Remove property 1");
    const accepted = typed.filter(([, , shown]) => shown !== null);
    for (const [index, row] of accepted.entries()) {
      await press(page, "Add property");
      await page.keyboard.type(`p${index}`);
      await type(index + 1, row);
    }
    await press(dialog(page), "Send");
    await textOf(page.getByLabel("Counts")).toContain("Active 1");
    const [{ applicationProperties }] = (await api.call("browse", { path: "jobs" })).items;
    expect(Object.values(applicationProperties!)).toEqual(accepted.map(([, , shown]) => shown));

    await tab(page, "Settings");
    for (const [label, spellings] of [
      ["Lock duration", DURATIONS],
      ["Maximum deliveries", COUNTS],
    ] as const) {
      const field = page.getByLabel(label, { exact: true });
      for (const [text, value] of spellings.toReversed()) {
        await field.fill(text);
        const isValid = () => field.evaluate((input: HTMLInputElement) => input.validity.valid);
        await expect.poll(isValid, { message: text }).toBe(value !== null);
      }
    }
    await press(page, "Save changes");
    await expect
      .poll(async () => (await api.call("getEntity", { path: "jobs" })).settings)
      .toMatchObject({ lockDurationMs: 90_000, maxDeliveryCount: 20 });
  });

  test("acts on just the messages that were searched for or ticked, and only after asking", async () => {
    const { open, send, bodies, api } = await setUp({ jobs: {} });
    const numbered = ["apple", "pear", "plum", "fig"].map((body, size) => ({ body, applicationProperties: { size } }));
    await send("jobs", [...numbered, { body: "later", scheduledAtMs: Date.now() + 3_600_000 }]);
    const page = await open("entities/jobs");

    await choose(page, "Scheduled");
    await confirm(page, "Deliver all now", "Deliver now");
    await textOf(toast(page)).toBe("Activated 1 message");
    await choose(page, "All");
    await fill(page, "Search messages", "PEAR");
    await page.keyboard.press("Enter");
    await textOf(page.getByRole("main")).toContain("1 match in 5 messages");
    await press(page, "Purge");
    await textOf(dialog(page)).toContain("all messages whose body contains “PEAR”");
    await page.keyboard.press("Enter");
    await textOf(dialog(page)).toBe("");
    expect(await bodies("jobs")).toHaveLength(5);
    await confirm(page, "Purge");
    await textOf(toast(page)).toBe("Deleted 1 message");

    await page.getByLabel("Search by").selectOption("SQL filter");
    await page.getByLabel("Search messages").fill("size >");
    await page.keyboard.press("Enter");
    await page.getByRole("alert").waitFor();
    await fill(page, "Search messages", "size >= 2");
    await page.keyboard.press("Enter");
    await textOf(page.getByRole("main")).toContain("2 matches in 4 messages");
    await page.getByLabel("Tick message 3").check();
    await confirm(page, "Dead-letter");
    await textOf(toast(page)).toBe("Dead-lettered 1 message");
    expect([await bodies("jobs"), await bodies("jobs/$DeadLetterQueue")]).toEqual([
      ["apple", "fig", "later"],
      ["plum"],
    ]);

    await api.call("receive", { path: "jobs" }, {});
    await fill(page, "Search messages", "");
    await confirm(page, "Purge");
    await textOf(dialog(page)).toMatch(/Deleted 2 messages\. Left alone: 1 message/);
  });

  test("groups dead letters by reason, and resubmits a group, or one that was edited", async () => {
    const { open, send, bodies, api } = await setUp({ jobs: {} });
    const applicationProperties = { id: { type: "long", value: "9007199254740993" } };
    await send("jobs", [{ body: "slow 1" }, { body: "slow 2" }, { body: "broken", applicationProperties }]);
    await finish(api.stream("deadLetter", { path: "jobs", deadLetterReason: "Timeout" }, { text: "slow" }));
    await finish(api.stream("deadLetter", { path: "jobs", deadLetterReason: "BadJson" }, {}));
    const page = await open("entities/jobs/dead-letters");
    await textOf(page.getByLabel("Reasons")).toMatch(/Timeout 2 .*BadJson 1/);

    await page.getByRole("button", { name: "Timeout" }).click();
    await confirm(page, "Resubmit all", "Resubmit");
    await textOf(toast(page)).toBe("Resubmitted 2 messages");
    await page.getByRole("button", { name: "Timeout 0" }).click();
    await press(page, "Open message 3");
    await press(page, "Edit and resubmit");
    await fill(page, "Body", "mended");
    await press(dialog(page), "Resubmit");
    await textOf(page.getByRole("main")).toContain("No dead letters");
    expect(await bodies("jobs")).toEqual(["slow 1", "slow 2", "mended"]);
    expect((await api.call("browse", { path: "jobs" })).items[2].applicationProperties).toEqual(applicationProperties);
  });

  test("imports what it exported, and a long import can be cancelled", async () => {
    const { open, send, bodies, api } = await setUp({ from: {}, to: {} });
    await send("from", [{ body: "één\r\n" }, { body: "/w==", bodyEncoding: "base64" }]);
    const page = await open("entities/from");
    await rows(page).first().waitFor();
    const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Export")]);
    const upload = async (buffer: Buffer) => {
      const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Import")]);
      await chooser.setFiles({ name: "messages.jsonl", mimeType: "text/plain", buffer });
      await press(dialog(page), "Import");
    };
    await page.goto(page.url().replace("/from", "/to"));
    await textOf(page.getByRole("main")).toContain("No messages");
    await upload(readFileSync(await download.path()));
    await textOf(toast(page)).toBe("Imported 2 messages");
    expect(await bodies("to")).toEqual(["één\r\n", "/w=="]);

    // The request is held, so that it is still under way however fast the server is.
    await page.route(/\/import/, () => {});
    const requested = page.waitForRequest(/\/import/);
    await upload(Buffer.from('{"body":"more"}'));
    const held = await requested;
    // A request to stop that is under way when the console gives up asking fails too, and may do so first.
    await Promise.all([page.waitForEvent("requestfailed", (failed) => failed === held), press(page, "Cancel")]);
    await textOf(dialog(page)).toContain("Stopped");
    expect((await api.call("browse", { path: "to" })).items).toHaveLength(2);
  });

  test("shows how far an import of entities has come, stops it on Cancel, and exports them", async () => {
    const { open, api } = await setUp();
    const page = await open("entities");
    await textOf(page.getByRole("main")).toContain("No entities yet");
    // Far more than any machine makes in the time of a click.
    const Properties = { EnablePartitioning: true };
    const Queues = Array.from({ length: 10_000 }, (_, index) => ({ Name: `queue-${index}`, Properties }));
    const buffer = Buffer.from(JSON.stringify({ UserConfig: { Namespaces: [{ Name: "any", Queues }] } }));
    const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(page, "Import")]);
    await chooser.setFiles({ name: "Config.json", mimeType: "application/json", buffer });
    await press(dialog(page), "Import");
    await textOf(dialog(page)).toMatch(/\d0 of about 10,000/);
    await press(page, "Cancel");
    await textOf(page.getByRole("alert")).toMatch(/^Stopped after \d+ of about 10000 entities/);
    const { total } = await api.call("listEntities", { top: 1 });
    await textOf(page.getByRole("alert")).toContain(`after ${total} of`);
    await press(page, "Cancel");

    const [download] = await Promise.all([page.waitForEvent("download"), confirm(page, "Export")]);
    const [exported] = JSON.parse(readFileSync(await download.path(), "utf8")).UserConfig.Namespaces;
    expect(exported.Queues[0].Name).toBe("queue-0");
    expect((await api.call("listEntities", {})).total).toBeLessThan(10_000);
  });

  test("edits rules, and says why each does or does not select a message", async () => {
    const { open, api } = await setUp({ events: { kind: "topic" } });
    const page = await open("entities/events");
    await press(page, "New subscription");
    await fill(page, "Name", "large");
    await fill(page, "SQL filter", "region = 'eu' AND total > 100");
    await press(page, "Create");
    await tab(page, "Rules");
    await press(page, "New rule");
    await fill(page, "Name", "refunds");
    await choose(page, "Correlation");
    await fill(page, "Subject", "refund");
    await fill(page, "SQL action, if any", "SET urgent = true");
    await press(page, "Save");
    await textOf(rows(page)).toContain("refunds sys.Label = 'refund' SET urgent = true");

    await tab(page, "Rule tester");
    await fill(page, "Subject", "refund");
    await press(page, "Add property");
    await fill(page, "Property 1 name", "region");
    await fill(page, "Property 1 value", "eu");
    await textOf(page.getByLabel("large / $Default")).toMatch(/No match.*region is 'eu'.*total is missing/);
    await textOf(page.getByLabel("large / refunds")).toMatch(/Matches.*sets urgent to true/);

    await tab(page, "Rules");
    await confirm(page, "Delete refunds", "Delete");
    await textOf(toast(page)).toBe("Deleted the rule refunds");
    expect((await api.call("listRules", { path: "events/Subscriptions/large" })).items).toHaveLength(1);
  });

  test("shows sessions and their holders, connections, and a relay's listeners", async () => {
    const entities = { carts: { settings: { requiresSession: true } }, web: { kind: "relay" } };
    const { open, send, api, client, connectionString } = await setUp(entities);
    await send("carts", [
      { body: "1", sessionId: "ann" },
      { body: "2", sessionId: "bob" },
    ]);
    await client.acceptSession("carts", "ann", { identifier: "worker-7" });
    const page = await open("entities/carts/sessions");
    await textOf(rows(page)).toMatch(/ann .*worker-7.* bob Free/);
    await press(page, "State of bob");
    await fill(page, "State", "step 2");
    await press(page, "Replace state");
    await textOf(toast(page)).toBe("Saved the session's state");
    expect(await api.call("getSessionState", { path: "carts", sessionId: "bob" })).toEqual({
      state: { body: "step 2" },
    });

    await page.getByRole("link", { name: "Connections" }).click();
    await textOf(rows(page)).toMatch(/MSJSClient.*carts/);

    const token = encodeURIComponent(tokenFor(parseConnectionString(connectionString), "web", Date.now())!);
    const listener = new WebSocket(
      `ws://localhost:${server.port}/$hc/web?sb-hc-action=listen&sb-hc-id=first&sb-hc-token=${token}`,
    );
    onTestFinished(() => listener.terminate());
    await once(listener, "open");
    await page.getByRole("link", { name: "Relays" }).click();
    await tab(page, "web");
    await textOf(page.getByRole("table", { name: "Listeners" })).toContain("first");
  });

  test("shows text that looks like markup as text, and JSON with its numbers as they were sent", async () => {
    const markup = `<img src=x onerror="document.title='ran'"><script>document.title='ran'</script>`;
    const { open, send, api } = await setUp({ jobs: { settings: { userMetadata: markup } } });
    const body = `{"id":12345678901234567890,"note":${JSON.stringify(markup)},"more":"${"x".repeat(3000)}end"}`;
    await send("jobs", [{ body, subject: markup, messageId: markup, applicationProperties: { [markup]: markup } }]);
    await finish(
      api.stream("deadLetter", { path: "jobs", deadLetterReason: markup, deadLetterDescription: markup }, {}),
    );
    const page = await open("entities/jobs/dead-letters");
    await textOf(page.getByLabel("Reasons")).toBe(`${markup} 1 ${markup}`);
    await press(page, "Open message 1");
    await textOf(dialog(page)).toMatch(/"id": 12345678901234567890,.*xend"/);
    await textOf(dialog(page)).toContain(`${markup} ${markup} string`);
    await choose(page, "Raw");
    await textOf(page.locator("pre")).toBe(body);
    expect(await page.locator("main, dialog").locator("img, script").count()).toBe(0);
    expect(await page.title()).toBe("jobs · Busway");

    const nested = `${"[[],".repeat(5000)}0${"]".repeat(5000)}`;
    await send("jobs", [{ body: nested }]);
    await press(page, "Close");
    await tab(page, "Messages");
    await press(page, "Open message 2");
    await textOf(page.locator("pre")).toBe(nested);
  });

  test("works from the keyboard alone, in both themes and on a narrow screen", async () => {
    const { open, bodies } = await setUp({ alpha: {} });
    const page = await open("entities", { viewport: { width: 375, height: 700 } });
    const { keyboard } = page;
    const overflow = () => page.evaluate(() => document.documentElement.scrollWidth - innerWidth);
    await rows(page).waitFor();
    expect(await overflow()).toBe(0);
    await keyboard.press("n");
    await dialog(page).waitFor();
    await keyboard.type("beta\n");
    await textOf(page.locator("h1")).toBe("beta");
    await keyboard.press("Control+k");
    await dialog(page).waitFor();
    await keyboard.type("alp\n");
    await textOf(page.locator("h1")).toBe("alpha");
    await keyboard.press("s");
    await dialog(page).waitFor();
    await keyboard.type("s and t are only letters here");
    await keyboard.press("Control+Enter");
    await textOf(toast(page)).toBe("Sent 1 message");
    expect(await bodies("alpha")).toEqual(["s and t are only letters here"]);
    await textOf(page.locator(":focus-visible")).toBe("Send");
    await rows(page).waitFor();
    expect(await overflow()).toBe(0);

    const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
    const light = await background();
    await keyboard.press("t");
    await keyboard.type("gk");
    await textOf(page.locator("h1")).toBe("Keys");
    await page.reload();
    await page.locator("h1").waitFor();
    expect(await background()).not.toBe(light);
  });

  test("draws and asks for only a screenful of a long list, which the server filters", async () => {
    const { open, api } = await setUp();
    const Queues = Array.from({ length: 300 }, (_, index) => ({ Name: `queue-${String(index).padStart(3, "0")}` }));
    await api.call(
      "importConfig",
      {},
      Buffer.from(JSON.stringify({ UserConfig: { Namespaces: [{ Name: "big", Queues }] } })),
    );
    const page = await open("entities");
    await textOf(page.getByRole("main")).toContain("300 entities");
    await page.getByRole("link", { name: "queue-000" }).press("End");
    await textOf(page.locator(":focus")).toBe("queue-299");
    await page.keyboard.press("ArrowUp");
    await textOf(page.locator(":focus")).toBe("queue-298");
    expect(await rows(page).count()).toBeLessThan(100);

    await page.keyboard.press("/");
    await Promise.all([page.waitForRequest(/top=\d\d&contains=E-12/), page.keyboard.type("E-12")]);
    await textOf(page.getByRole("main")).toMatch(/queue-120.*queue-129.* 10 entities/);
  });

  test("gives a connection string and a program that work as they are copied", async () => {
    const { open } = await setUp({ carts: { settings: { requiresSession: true } } });
    const page = await open("entities/carts/code", { permissions: ["clipboard-read", "clipboard-write"] });
    const copy = async (what: string) => {
      await press(page, `Copy the ${what}`);
      await textOf(toast(page)).toBe(`Copied the ${what}`);
      return page.evaluate(() => navigator.clipboard.readText());
    };
    const env = { BUSWAY_CONNECTION_STRING: await copy("connection string") };
    await textOf(page.getByRole("main")).toContain("SharedAccessKey=••••");
    const command = [process.execPath, "--input-type=module", "--eval", await copy("code")];
    const program = new Program([], { command, env, cwd: ROOT });
    expect([await program.exited, program.stdout]).toEqual([0, "Hello\n"]);
  });

  test("outside development mode it needs a key, even on plain HTTP where the browser cannot sign", async () => {
    const secured = await startSecuredServer();
    onTestFinished(() => secured.stop());
    const page = await openPage(`http://${OTHER_HOST}:${secured.port}/`);
    const stringFor = (keyName: string, key: string) =>
      `Endpoint=sb://localhost:${secured.port};SharedAccessKeyName=${keyName};SharedAccessKey=${key};UseDevelopmentEmulator=true`;
    const signIn = async (connectionString: string) => {
      await fill(page, "Connection string", connectionString);
      await press(page, "Sign in");
    };
    const requests: string[] = [];
    page.on("request", (request) =>
      requests.push(JSON.stringify([request.url(), request.headers(), request.postData()])),
    );
    expect(await page.evaluate(() => crypto.subtle)).toBeUndefined();
    await signIn(stringFor(ROOT_KEY_NAME, "SAS_KEY_VALUE"));
    await page.getByRole("alert").waitFor();

    await signIn(stringFor(ROOT_KEY_NAME, ROOT_KEY));
    await page.getByRole("link", { name: "Namespaces" }).click();
    await page.reload();
    await press(page, "New namespace");
    await fill(page, "Name", "team");
    await press(page, "Create");
    await tab(page, "team");
    await textOf(page.locator("h1")).toBe("Entities");
    await page.getByRole("link", { name: "Keys" }).click();
    await press(page, "New key");
    await fill(page, "Name", "operator");
    await page.getByLabel("Manage", { exact: true }).check();
    await press(page, "Save");
    const card = page.getByRole("article", { name: "operator" });
    await press(card, "Copy the primary connection string");
    await textOf(toast(page)).toBe("Copied the primary connection string");
    expect(requests.join() + (await page.evaluate(() => JSON.stringify([sessionStorage, localStorage])))).not.toContain(
      ROOT_KEY,
    );

    await press(page, "Sign out");
    await page.getByLabel("Connection string").press("ControlOrMeta+v");
    await press(page, "Sign in");
    await card.waitFor();
    expect(await page.getByRole("link", { name: "Namespaces" }).count()).toBe(0);
    await press(card, "Replace the primary secret");
    await press(dialog(page), "Replace");
    await press(page, "Done");
    await confirm(page, "Delete the key", "Delete");
    await textOf(page.locator("h1")).toBe("Sign in");
  });

  test("says when the server has gone, and recovers when it is back", async () => {
    const first = await startServer();
    const page = await openPage(`http://localhost:${first.port}/#/map`);
    await textOf(page.getByRole("main")).toContain("containers are served");
    await first.stop();
    await textOf(page.getByRole("alert")).toContain("The server did not answer");
    await startServer({ port: first.port });
    await textOf(page.getByRole("alert")).toBe("");
  });
});
