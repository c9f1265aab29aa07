import type { Locator, Page } from "playwright-core";
import { expect, test } from "vitest";
import { finish } from "../gateway/operations/api.ts";
import { describeWithChromium, fill, press } from "../support/browser.ts";
import { choose, dialog, useConsole } from "../support/console.ts";

const PHONE = { viewport: { width: 375, height: 667 }, hasTouch: true };
const LONG = "a-name-that-is-far-too-long-for-a-narrow-screen";
const [QUEUE, TOPIC, RELAY] = [`orders.${LONG}`, `events.${LONG}`, `web.${LONG}`];
const SUBSCRIPTION = `${TOPIC}/Subscriptions/${LONG}`;

/** Every other button is pressed, to see what it opens. */
const NOT_PRESSED = /^(Copy|Save the body|Close|Cancel)|light|dark|theme/i;
const FILE = { name: `${LONG}.json`, mimeType: "application/json", buffer: Buffer.from('{"body":"hello"}') };

/** Runs in the page. What sticks out sideways, and each control that a finger cannot get at. */
function faultsOfLayout(): string[] {
  const scope = [...document.querySelectorAll("dialog[open]")].at(-1) ?? document.body;
  const nameOf = (element: Element) =>
    `${element.localName} '${element.ariaLabel ?? element.textContent?.slice(0, 40)}'`;
  for (const folded of scope.querySelectorAll("details")) folded.open = true;
  const faults = [document.documentElement, ...scope.querySelectorAll("*")]
    .filter(
      (element) => element === document.documentElement || /auto|scroll/.test(getComputedStyle(element).overflowX),
    )
    .filter((element) => !element.matches("textarea") && element.scrollWidth > element.clientWidth + 1)
    .map((element) => `${nameOf(element)} scrolls sideways`);
  for (const control of scope.querySelectorAll("a[href], button, input, select, textarea, summary")) {
    if (!control.checkVisibility()) continue;
    // Only up and down, and only what a finger can scroll.
    control.scrollIntoView({ block: "center", inline: "nearest" });
    for (let parent = control.parentElement; parent !== null; parent = parent.parentElement) parent.scrollLeft = 0;
    const [{ left, right, top, bottom } = control.getBoundingClientRect()] = control.getClientRects();
    const touched = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
    if (left < 0 || right > innerWidth) faults.push(`${nameOf(control)} is off the screen`);
    else if (!control.contains(touched)) faults.push(`${nameOf(control)} is covered or cut off`);
    else if (right - left < 14) faults.push(`${nameOf(control)} is too narrow`);
  }
  return faults;
}

function namesOf(buttons: Locator) {
  return buttons.evaluateAll((all) => all.map((button) => (button.ariaLabel ?? button.textContent!).trim()));
}

/** Goes to the pages that it is given, and through every dialog that their buttons open. */
class Tour {
  readonly seen: string[] = [];
  readonly faults: string[] = [];

  constructor(private readonly page: Page) {
    page.on("filechooser", (chooser) => chooser.setFiles(FILE));
  }

  async visit(link: string) {
    await this.go(link);
    const place = decodeURIComponent(link.split("?")[0]).replaceAll(LONG, "…");
    await this.check(place);
    const scope = this.page.locator(this.seen.length === 1 ? ".shell" : "main");
    await this.pressButtons(place, scope, () => this.go(link));
  }

  async linksIn(selector: string) {
    const links = this.page.locator(`${selector} a`);
    return links.evaluateAll((all) => all.map((link) => link.getAttribute("href")!));
  }

  /** By way of a page that does not exist, so that nothing is left of the last visit. */
  async go(link: string) {
    await this.page.evaluate((hash) => location.assign(hash), link.replace(/^[^?]*/, "#/entities/none"));
    await this.page.getByText("No such entity").waitFor();
    await this.page.evaluate((hash) => location.assign(hash), link);
    await this.page.locator("h1").waitFor();
    await this.settle();
  }

  async check(place: string) {
    await this.settle();
    this.seen.push(place);
    this.faults.push(...(await this.page.evaluate(faultsOfLayout)).map((fault) => `${place}: ${fault}`));
  }

  private async settle() {
    await this.page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
    await this.page.waitForFunction(() => document.querySelector(".loading, progress") === null);
  }

  /** `comeBack` puts the page as it is now. */
  private async pressButtons(place: string, scope: Locator, comeBack: () => Promise<void>) {
    const buttons = scope.locator("button[type=button]:enabled:visible");
    const titles = async () => (await this.page.locator("dialog h2").allTextContents()).join();
    const before = await titles();
    const names = await namesOf(buttons);
    for (const name of names) {
      const inner = `${place} > ${name.replace(/\d+$/, "")}`;
      const isRepeated = this.seen.some((seen) => seen === inner || (name.startsWith("Send") && seen.endsWith(name)));
      if (isRepeated || NOT_PRESSED.test(name)) continue;
      const open = async () => {
        // By its name, since buttons come and go as the page's parts load.
        await expect.poll(() => namesOf(buttons), { message: inner }).toContain(name);
        await buttons.nth((await namesOf(buttons)).indexOf(name)).dispatchEvent("click");
        if (name === "Import") await dialog(this.page).waitFor();
        await this.settle();
      };
      await open();
      await this.check(inner);
      const after = await titles();
      if (after !== before && after !== "")
        await this.pressButtons(inner, dialog(this.page), () => comeBack().then(open));
      if ((await titles()) !== before || String(await namesOf(buttons)) !== String(names)) {
        if (before === "" && after !== "") await this.closeDialogs();
        else await comeBack();
      }
    }
  }

  private async closeDialogs() {
    while ((await this.page.locator("dialog").count()) > 0) {
      await dialog(this.page).locator("header button").first().dispatchEvent("click");
      await this.settle();
    }
  }
}

describeWithChromium("the console on a phone", () => {
  const { setUp } = useConsole();

  test("no page or dialog overflows sideways, and every control can be reached", { timeout: 240_000 }, async () => {
    const { open, send, api, client } = await setUp({
      [QUEUE]: {
        settings: {
          requiresSession: true,
          lockDurationMs: 300_000,
          requiresDuplicateDetection: true,
          userMetadata: LONG.repeat(3),
        },
      },
      [TOPIC]: { kind: "topic" },
      [SUBSCRIPTION]: {
        kind: "subscription",
        settings: { retryBackoff: { initialDelayMs: 5000, multiplier: 2, maxDelayMs: 60_000 } },
      },
      [RELAY]: { kind: "relay" },
    });
    const message = {
      body: JSON.stringify({ [LONG]: LONG }),
      subject: LONG,
      sessionId: LONG,
      applicationProperties: { [LONG]: LONG },
    };
    for (const [target, path] of [
      [QUEUE, QUEUE],
      [TOPIC, SUBSCRIPTION],
    ]) {
      await send(target, [message]);
      await finish(api.stream("deadLetter", { path, deadLetterReason: LONG, deadLetterDescription: LONG }, {}));
      await send(target, [message, { ...message, scheduledAtMs: Date.now() + 3_600_000 }]);
    }
    await api.call("putKey", { path: QUEUE, name: LONG }, { rights: ["Manage"] });
    await client.acceptSession(QUEUE, LONG, { identifier: LONG });

    const page = await open("entities", PHONE);
    await page.locator("h1").waitFor();
    const tour = new Tour(page);
    const query = new URL(page.url()).hash.split("?")[1];
    for (const section of await tour.linksIn("[aria-label=Sections]")) await tour.visit(section);
    const [connection] = (await api.call("listConnections", {})).items;
    await tour.visit(`#/connections/${encodeURIComponent(connection.id)}?${query}`);
    for (const path of [QUEUE, TOPIC, SUBSCRIPTION, RELAY]) {
      await tour.go(`#/entities/${encodeURIComponent(path)}?${query}`);
      for (const link of await tour.linksIn(".tabs")) await tour.visit(link);
    }
    await fill(page, "Notes", "unsaved");
    await tour.check("unsaved settings");
    await page.getByRole("link", { name: "Relays" }).click();
    await dialog(page).waitFor();
    await tour.check("the question before they are dropped");
    await press(page, "Keep editing");
    await press(page, "Discard");
    await tour.go(`#/entities/${QUEUE}?${query}`);
    await page.locator("tbody .row-opener").first().click();
    await choose(page, "Hex");
    await tour.check("a body in hex");
    await page.route(
      ({ pathname }) => pathname === "/$api",
      (route) => route.fulfill({ json: { version: "1", open: false, nowMs: 0 } }),
    );
    await page.reload();
    await page.getByLabel("Connection string").waitFor();
    await tour.check("signing in");

    expect(tour.faults).toEqual([]);
    const reached = tour.seen.join("\n");
    for (const name of [
      "Edit and resubmit",
      "Send a copy",
      "Why it matched",
      "New rule",
      "New namespace",
      "Import",
      "Delete relay",
    ]) {
      expect(reached).toContain(name);
    }
  });
});
