import { expect, test } from "vitest";
import { describeWithChromium, textOf, useBrowser } from "../../support/browser.ts";
import { describeWithPostgres } from "../../support/postgres.ts";
import { useUnit } from "../../support/unit.ts";

describeWithChromium("the console's map", () => {
  describeWithPostgres("of a scale unit", () => {
    const unit = useUnit();
    const openPage = useBrowser();

    test("shows a broker's death, and where each of its containers went", async () => {
      const page = await openPage(`http://127.0.0.1:${unit().port}/#/map`);
      const card = (id: string) => page.getByRole("article", { name: id });
      const tilesIn = async (id: string) => (await card(id).getByRole("listitem").allInnerTexts()).map(Number);
      const [victim, ...survivors] = unit().brokers;
      await textOf(page.getByRole("main")).toContain("containers are served");
      const orphans = await tilesIn(victim.id);
      expect(orphans).not.toEqual([]);

      await victim.kill();
      await textOf(card(victim.id)).toContain("Unreachable");
      await textOf(page.getByRole("table", { name: "Moves" })).toContain(`Failover ${victim.id} broker-`);
      const adopted = async () => (await Promise.all(survivors.map(({ id }) => tilesIn(id)))).flat();
      await expect.poll(adopted, { timeout: 30_000 }).toEqual(expect.arrayContaining(orphans));
      expect(await tilesIn(victim.id)).toEqual([]);

      await victim.start();
      await textOf(card(victim.id)).toContain("Up");
    });
  });
});
