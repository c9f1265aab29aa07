import { test } from "vitest";
import { describeWithChromium, textOf, useBrowser } from "../support/browser.ts";
import { startWithDamagedQueue } from "../support/damage.ts";

describeWithChromium("the console", () => {
  const openPage = useBrowser();

  test("names an entity that has been set aside, and says why", async () => {
    const page = await openPage((await startWithDamagedQueue()).url("/#/map"));
    await textOf(page.getByRole("table", { name: "Set aside" })).toMatch(/damaged default .* is damaged: a record/);
  });
});
