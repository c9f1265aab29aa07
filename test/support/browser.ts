import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished } from "vitest";
import { findChromium, HOW_TO_GET_CHROMIUM, launchChromium } from "../../scripts/chromium.js";

/** The browser takes this name for 127.0.0.1, but treats its pages as those of another machine: not secure. */
export const OTHER_HOST = "busway.test";

const isSkipped = findChromium() === null && process.env.CI !== "true";
if (isSkipped) console.error(`\nThe console's tests WILL NOT RUN: no Chromium. ${HOW_TO_GET_CHROMIUM}\n`);

export const describeWithChromium = describe.skipIf(isSkipped);

/**
 * One browser for the enclosing suite. The result opens a page within a test, and fails that test if the page throws,
 * breaks its Content-Security-Policy, or asks for anything from another origin than its own and `isExpected` ones.
 */
export function useBrowser(isExpected = (_origin: string) => false) {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchChromium([
      `--host-resolver-rules=MAP ${OTHER_HOST} 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1`,
    ]);
  });
  afterAll(() => browser?.close());

  return async (url: string, options: BrowserContextOptions = {}) => {
    const page = await browser.newPage({ locale: "en-US", reducedMotion: "reduce", ...options });
    const offences: string[] = [];
    page.on("pageerror", (error) => offences.push(String(error.stack)));
    page.on("console", (line) => /Content Security Policy|Trusted/i.test(line.text()) && offences.push(line.text()));
    page.on("request", (request) => {
      const { origin } = new URL(request.url());
      if (origin !== new URL(url).origin && !isExpected(origin)) offences.push(request.url());
    });
    onTestFinished(async () => {
      await page.close();
      expect(offences).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

export function press(scope: Page | Locator, name: string) {
  return scope.getByRole("button", { name, exact: true }).click();
}

export function fill(scope: Page | Locator, label: string, text: string) {
  return scope.getByLabel(label, { exact: true }).fill(text);
}

/** Polls the text, with white space made single spaces. */
export function textOf(locator: Locator) {
  return expect.poll(async () => (await locator.allInnerTexts()).join(" ").replace(/\s+/g, " ").trim(), {
    timeout: 30_000,
    interval: 25,
  });
}
