import { copyFileSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { PROGRAM } from "../../scripts/local-unit.js";
import { freePort } from "../../scripts/postgres.js";
import { ROOT } from "../../scripts/project.js";
import { administer, connect, receive } from "../cluster/clients.ts";
import { makeStandby } from "../faults/chaos/database-pair.ts";
import { HELM } from "../support/conda-tools.ts";
import { usePostgres } from "../support/postgres.ts";
import { ROOT_KEY } from "../support/secured-server.ts";
import { waitFor } from "../support/unit.ts";
import { busway, connectionStringOf, planRelease, type Release } from "./support/chart.ts";
import { describeWithPrograms, run, startProcess, useFolder } from "./support/programs.ts";

const dashboard = JSON.parse(readFileSync(join(ROOT, "deploy/monitoring/dashboard.json"), "utf8"));

/** The first block of this language in the manual's section on monitoring. */
function documented(language: string) {
  const [, section] = readFileSync(join(ROOT, "docs/deploy.md"), "utf8").split("\n## Monitoring\n");
  return section.split(`\`\`\`${language}\n`)[1].split("```")[0];
}

/** As Grafana fills a query in, with all namespaces chosen. */
const filledIn = (query: string) =>
  query
    .replaceAll("$job", "busway")
    .replaceAll("$namespace", dashboard.templating.list.find(({ name }) => name === "namespace").allValue)
    .replaceAll("$__rate_interval", "5m");

describeWithPrograms([HELM, "prometheus"], "a Prometheus that scrapes a unit as the manual says", () => {
  const postgres = usePostgres();
  const standby = usePostgres();
  const folder = useFolder();
  let release: Release;
  let secondSite: Release;
  let prometheus: ReturnType<typeof startProcess>;
  let address: string;

  async function ask(path: string, parameters = {}) {
    const answer = await (await fetch(`http://${address}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    if (answer.status !== "success") throw new Error(answer.error);
    return answer.data;
  }
  const valuesOf = async (query: string) =>
    (await ask("query", { query: filledIn(query) })).result.map(({ value }) => Number(value[1]));
  const shownBy = (title: string) => valuesOf(dashboard.panels.find((panel) => panel.title === title).targets[0].expr);
  const rules = async () => (await ask("rules")).groups.flatMap((group) => group.rules);

  beforeAll(async () => {
    release = await planRelease(postgres(), { hostnames: ["bus.example.com"] });
    await release.start();

    mkdirSync(join(folder(), "bin"));
    symlinkSync(PROGRAM, join(folder(), "bin/busway"));
    const env = {
      PATH: `${join(folder(), "bin")}:${dirname(process.execPath)}`,
      BUSWAY_STORE: release.store,
      BUSWAY_CONNECTION_STRING: connectionStringOf(release.gateways[0]),
    };
    await run("/bin/sh", ["-ec", documented("sh")], { env, cwd: folder() });
    copyFileSync(join(ROOT, "deploy/monitoring/alerts.yaml"), join(folder(), "alerts.yaml"));

    await makeStandby(standby(), postgres().url());
    const copyOf = (url: string) => standby().url(new URL(url).pathname.slice(1));
    const [one, two] = release.messagingStores.map(copyOf);
    secondSite = await planRelease(postgres(), {
      secrets: { rootKey: ROOT_KEY, store: copyOf(release.store), messagingStores: { one, two } },
      hostnames: ["bus.example.com"],
      gateway: { replicas: 0 },
      broker: { replicas: 1 },
    });
    secondSite.brokers[0].start();

    // Only the targets and the pace differ. As with a real unit's nodes, no certificate names these addresses.
    const settings = { ...parse(documented("yaml")), global: { scrape_interval: "2s", evaluation_interval: "1s" } };
    const [job] = settings.scrape_configs;
    const targetsOf = ({ pods }: Release) => [{ targets: pods.map((pod) => `${pod.ip}:${pod.port()}`) }];
    settings.scrape_configs = [
      { ...job, static_configs: targetsOf(release) },
      { ...job, job_name: "busway-second-site", static_configs: targetsOf(secondSite) },
    ];
    writeFileSync(join(folder(), "prometheus.yaml"), stringify(settings));
    address = `127.0.0.1:${await freePort()}`;
    const flags = ["--config.file=prometheus.yaml", "--storage.tsdb.path=data", `--web.listen-address=${address}`];
    prometheus = startProcess("prometheus", flags, { cwd: folder() });
  });
  afterAll(() => Promise.all([prometheus?.end("SIGKILL"), release?.destroy(), secondSite?.destroy()]));

  test("it scrapes gateways, brokers and a second site's node, over TLS from the local authority", async () => {
    const states = async () => (await ask("targets")).activeTargets.map(({ health, lastError }) => lastError || health);
    await expect.poll(states, { timeout: 50_000 }).toEqual(["up", "up", "up", "up", "up"]);
    const [waiting] = secondSite.brokers;
    expect([await waiting.probe("liveness"), await waiting.probe("readiness")]).toEqual([200, 503]);
  });

  test("the dashboard counts each message once, though both gateways report it", async () => {
    const gateway = { connectionString: connectionStringOf(release.gateways[0]) };
    await administer(gateway).createQueue("orders");
    await expect(administer(gateway).getQueue("missing")).rejects.toThrow();
    await expect(administer(gateway).createQueue("orders")).rejects.toThrow();
    const client = connect(gateway);
    await client.createSender("orders").sendMessages(Array.from({ length: 7 }, (_, body) => ({ body })));
    const receiver = client.createReceiver("orders");
    const [done, dead] = await receive(receiver, 2);
    await receiver.completeMessage(done);
    await receiver.deadLetterMessage(dead);

    await expect.poll(() => valuesOf('busway_messages{state="dead_letter"}')).toEqual([1, 1]);
    await expect.poll(() => shownBy("Waiting messages")).toEqual([5]);
    await expect.poll(() => shownBy("Dead letters")).toEqual([1]);
    await expect.poll(() => shownBy("Backlogs, longest 10")).toEqual([5]);
    await expect.poll(() => shownBy("AMQP connections")).toEqual([1]);
    await expect.poll(() => shownBy("Containers of each broker")).toHaveLength(2);
  });

  test("every query of the dashboard gives numbers, and has the labels that its legend names", async () => {
    const targets = dashboard.panels.flatMap((panel) => panel.targets);
    expect(targets.length).toBeGreaterThan(20);
    for (const { expr, legendFormat = "" } of targets) {
      const { metric } = await waitFor(
        expr,
        async () => {
          const { result } = await ask("query", { query: filledIn(expr) });
          return result.find(({ value }) => Number.isFinite(Number(value[1])));
        },
        30_000,
      );
      for (const [, label] of legendFormat.matchAll(/\{\{(\w+)\}\}/g)) {
        expect({ subscription: "a queue has none", ...metric }, expr).toHaveProperty(label);
      }
    }
  });

  test("the dashboard's variables offer the unit and its namespace", async () => {
    const offered = {};
    for (const { name, query } of dashboard.templating.list.filter(({ type }) => type === "query")) {
      const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(filledIn(query));
      offered[name] = await ask(`label/${label}/values`, { "match[]": series });
    }
    expect(offered).toEqual({ job: ["busway"], namespace: ["default"] });
  });

  test("every series that an alert selects exists", async () => {
    // Only a namespace that has a limit reports its throttling.
    await busway(release.gateways[0], "namespace", "update", "default", "--max-operations-per-second", "1000");
    await busway(release.gateways[0], "send", "orders", "counted");
    const selectors = (await rules()).flatMap(({ query }) => query.match(/\b(busway_\w+|up)(\{.*?\})?/g));
    expect(selectors.length).toBeGreaterThan(15);
    for (const selector of selectors)
      await expect.poll(() => valuesOf(selector), { message: selector }).not.toEqual([]);
  });

  test("a killed broker and a store that is down raise their alerts, and show on the dashboard", async () => {
    await release.brokers[1].process.end("SIGKILL");
    await postgres().takeDown(release.messagingStores[1]);
    const raised = async () =>
      (await ask("alerts")).alerts.map(({ labels }) =>
        `${labels.alertname} ${labels.node ?? labels.store ?? ""}`.trim(),
      );
    await expect
      .poll(raised, { timeout: 40_000 })
      .toEqual(
        expect.arrayContaining([
          "BuswayNodeNotScraped",
          "BuswayNodeUnreachable busway-broker-1",
          "BuswayStoreDown two",
          "BuswayContainersUnserved",
          "BuswayMessagesDeadLettered",
        ]),
      );
    await expect.poll(() => shownBy("Stores down")).toEqual([1]);
    await expect.poll(() => shownBy("Nodes not scraped")).toEqual([1]);
    expect((await rules()).filter(({ health }) => health !== "ok")).toEqual([]);
  });

  test("a standby that stops raises its alert", async () => {
    await standby().kill();
    const raised = async () => (await ask("alerts")).alerts.map(({ labels }) => labels);
    await expect
      .poll(raised, { timeout: 40_000 })
      .toContainEqual({ alertname: "BuswayStandbyDown", job: "busway-second-site", store: "one", severity: "warning" });
  });
});
