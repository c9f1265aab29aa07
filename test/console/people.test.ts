import type { Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { apiFor, finish } from "../gateway/operations/api.ts";
import { describeWithChromium, fill, press, textOf, useBrowser } from "../support/browser.ts";
import { dialog, rows } from "../support/console.ts";
import { CLIENT_ID, startIdentityProvider, TOKEN_SECONDS } from "../support/identity-provider.ts";
import { ROOT_KEY } from "../support/secured-server.ts";
import { ServerProcess } from "../support/server.ts";

describeWithChromium("people in the console", () => {
  let provider: Awaited<ReturnType<typeof startIdentityProvider>>;
  let server: ServerProcess;
  let home: string;
  let viewKey: string;
  const openPage = useBrowser((origin) => origin === provider.url);

  beforeAll(async () => {
    provider = await startIdentityProvider();
    const flags = ["--oidc-issuer", provider.url, "--oidc-client-id", CLIENT_ID];
    server = await ServerProcess.launch(flags, { env: { BUSWAY_ROOT_KEY: ROOT_KEY } });
    home = `http://127.0.0.1:${server.port}/`;
    provider.serve(home);
    const key = `SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=${ROOT_KEY}`;
    const api = apiFor(`Endpoint=sb://127.0.0.1:${server.port};${key};UseDevelopmentEmulator=true`);
    for (const path of ["billing-eu", "billing-us", "orders"]) {
      await api.call("createEntity", { path }, { kind: "queue" });
      await api.call("send", { path }, { messages: [{ body: "dead" }, { body: "waiting" }] });
      await finish(api.stream("deadLetter", { path }, { sequenceNumbers: ["1"] }));
    }
    await api.call("createEntity", { path: "carts" }, { kind: "queue", settings: { requiresSession: true } });
    await api.call("send", { path: "carts" }, { messages: [{ body: "item", sessionId: "cart-1" }] });
    await api.call("createEntity", { path: "events" }, { kind: "topic" });
    await api.call("createEntity", { path: "events/Subscriptions/audit" }, { kind: "subscription" });
    await api.call("createEntity", { path: "web" }, { kind: "relay" });
    viewKey = (await api.call("putKey", { name: "support" }, { rights: ["View"] })).secrets!.primaryConnectionString;
  });
  afterAll(async () => {
    await server?.dispose();
    provider?.stop();
  });

  const heading = (page: Page) => textOf(page.locator("h1"));
  const account = (page: Page) => textOf(page.locator(".account"));
  const problem = (page: Page) => textOf(page.getByRole("alert"));

  async function signIn(user: string, roles: string[], path = "") {
    provider.roles.set(user, roles);
    provider.events.length = 0;
    const page = await openPage(home + path);
    await press(page, "Continue with single sign-on");
    await fill(page, "User", user);
    await press(page, "Enter");
    return page;
  }

  /** Moves the browser's clock, by which the console judges when to renew. */
  async function age(page: Page, partOfLifetime: number) {
    await page.clock.setSystemTime((await page.evaluate(() => Date.now())) + partOfLifetime * TOKEN_SECONDS * 1000);
  }

  describe("signing in through the issuer", () => {
    test("leads to the page that was asked for, outlasts a reload, and ends at the issuer too", async () => {
      const page = await signIn("Ada", ["Manage"], "#/entities/orders");
      await heading(page).toBe("orders");
      expect(page.url()).toBe(`${home}#/entities/orders`);
      await page.reload();
      await account(page).toContain("Ada Example Manage");
      expect(provider.events).toEqual(["authorization_code"]);

      await press(page, "Sign out");
      await press(page, "Leave");
      await heading(page).toBe("Sign in");
      expect(provider.events).toContain("revoked");
      expect(await page.evaluate(() => JSON.stringify([sessionStorage, localStorage]))).not.toContain("token");
      await press(page, "Continue with single sign-on");
      await page.getByLabel("User").waitFor();
    });

    test("is renewed once for all requests, with today's roles, until the issuer ends it", async () => {
      const page = await signIn("Bo", ["Manage"]);
      await account(page).toContain("Manage");
      provider.roles.set("Bo", ["View"]);
      await age(page, 1.1);
      await account(page).toContain("View only");
      expect(provider.events).toEqual(["authorization_code", "refresh_token"]);

      provider.roles.delete("Bo");
      await age(page, 0.8);
      await problem(page).toContain("has ended your sign-in");
    });

    test("outlasts an outage of the issuer, and signing out during one says so", async () => {
      const page = await signIn("Cy", ["View"]);
      await account(page).toContain("View only");
      provider.isUp = false;
      onTestFinished(() => {
        provider.isUp = true;
      });
      await Promise.all([page.waitForEvent("requestfailed", (each) => each.url().endsWith("/token")), age(page, 0.8)]);
      await page.getByRole("link", { name: "orders" }).first().click();
      await heading(page).toBe("orders");
      await press(page, "Sign out");
      await problem(page).toContain("You are signed out here, but");
    });

    test("says why when it is declined, is not this tab's, or gives no role", async () => {
      const declined = await signIn("", []);
      await problem(declined).toContain("Declined");
      await declined.goto(`${home}?code=made-up&state=made-up`);
      await problem(declined).toContain("No matching state");

      const page = await signIn("Di", ["Janitor"]);
      await problem(page).toContain("no role in the namespace 'default'");
      await press(page, "Sign out");
      await press(page, "Leave");
      await page.getByRole("button", { name: "Continue with single sign-on" }).waitFor();
    });
  });

  describe("what is offered", () => {
    const CHANGING =
      /^(new|send|import|purge|delete|dead-letter|resubmit|edit|deliver|save changes|drop|release|replace|replay|erase|turn on)\b/i;

    async function changesOffered(page: Page) {
      await expect.poll(() => page.getByRole("progressbar", { name: "Loading" }).count()).toBe(0);
      const names = await page
        .getByRole("button")
        .evaluateAll((all) => all.map((each) => each.ariaLabel ?? each.textContent ?? ""));
      return names.filter((name) => CHANGING.test(name.trim()));
    }

    test("a View key can open every page and tab that it is shown, is refused nothing, and is offered no change", async () => {
      const page = await openPage(home);
      const refused: string[] = [];
      page.on("response", (response) => response.status() === 401 && refused.push(response.url()));
      await fill(page, "Connection string", viewKey);
      await press(page, "Sign in");
      await account(page).toContain("support View only");

      const linksIn = (selector: string) =>
        page.locator(`${selector} a`).evaluateAll((all) => all.map((each) => (each as HTMLAnchorElement).href));
      const visit = async (link: string) => {
        await page.goto(link);
        await page.locator(`a[aria-current="page"][href="${new URL(link).hash}"]`).waitFor();
        expect(await changesOffered(page), link).toEqual([]);
      };
      const places = await linksIn(".sidebar nav");
      for (const path of ["orders", "carts", "events", "events/Subscriptions/audit", "web"]) {
        await page.goto(`${home}#/entities/${encodeURIComponent(path)}`);
        await heading(page).toBe(path.split("/").at(-1));
        places.push(...(await linksIn("nav.tabs")));
      }
      expect(places.length).toBeGreaterThan(15);
      expect(places.filter((link) => link.endsWith("/keys"))).toEqual([]);
      for (const link of places) await visit(link);

      for (const tab of [
        "orders/messages",
        "orders/dead-letters",
        "carts/sessions",
        "events%2FSubscriptions%2Faudit/rules",
      ]) {
        await visit(`${home}#/entities/${tab}`);
        await page.locator("tbody .row-opener").last().click();
        if (!tab.endsWith("sessions")) await dialog(page).waitFor();
        expect(await changesOffered(page), tab).toEqual([]);
        await page.keyboard.press("Escape");
      }
      await page.goto(`${home}#/keys`);
      await textOf(page.getByRole("main")).toContain("Your rights do not reach this page");
      expect(refused).toEqual([]);
    });

    test("limited roles list only what they cover, and each entity offers what is held on it", async () => {
      const page = await signIn("Eve", ["View:billing-*", "Manage:billing-eu", "View:events/Subscriptions/audit"]);
      await account(page).toContain("Limited access");
      await expect.poll(() => rows(page).getByRole("link").allInnerTexts()).toEqual(["billing-eu", "billing-us"]);

      await page.goto(`${home}#/entities/billing-eu`);
      await expect.poll(() => changesOffered(page)).toEqual(expect.arrayContaining(["Send", "Purge"]));
      await page.goto(`${home}#/entities/billing-us`);
      await textOf(rows(page)).toContain("waiting");
      expect(await changesOffered(page)).toEqual([]);
      await page.goto(`${home}#/entities/orders`);
      await textOf(page.getByRole("main")).toContain("Your rights do not reach this page");

      await page.locator(".account").click();
      await textOf(dialog(page)).toContain("View on billing-* Manage on billing-eu");
      await dialog(page).getByRole("link", { name: "events/subscriptions/audit" }).click();
      await heading(page).toBe("audit");
    });
  });
});
