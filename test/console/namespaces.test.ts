import { expect, test } from "vitest";
import { apiFor } from "../gateway/operations/api.ts";
import { describeWithChromium, fill, press, textOf, useBrowser } from "../support/browser.ts";
import { useServer } from "../support/server.ts";

describeWithChromium("the console", () => {
  const server = useServer();
  const openPage = useBrowser();

  test("sets a namespace's rate and size, refuses what is no limit, and takes one off again", async () => {
    const stored = () => apiFor(server.connectionString).call("getNamespace", { name: "shop" });
    const page = await openPage(server.url("/#/namespaces"));
    const row = page.getByRole("row").filter({ hasText: "shop" });
    await press(page, "New namespace");
    await fill(page, "Name", "shop");
    await fill(page, "Operations a second", "1500");
    await fill(page, "Size limit in MB", "lots");
    await press(page, "Create");
    expect(await page.locator("input:invalid").inputValue()).toBe("lots");
    await fill(page, "Size limit in MB", "64");
    await press(page, "Create");
    await textOf(row).toContain("1,500/s 64 MB");
    expect(await stored()).toMatchObject({ maxOperationsPerSecond: 1_500, maxSizeInMegabytes: 64 });

    await press(page, "Change the limits of shop");
    await fill(page, "Operations a second", "");
    await press(page, "Save");
    await textOf(row).toContain("None 64 MB");
    expect(await stored()).toMatchObject({ maxOperationsPerSecond: null, maxSizeInMegabytes: 64 });
  });
});
