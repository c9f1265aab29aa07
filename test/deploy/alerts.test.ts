import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { ROOT } from "../../scripts/project.js";
import { describeWithPrograms, run, useFolder } from "./support/programs.ts";

const ALERTS = join(ROOT, "deploy/monitoring/alerts.yaml");
const rules = parse(readFileSync(ALERTS, "utf8")).groups.flatMap((group) => group.rules);

const slowness = (name: string) => ({
  [`busway_${name}_duration_seconds_bucket{le="0.25"}`]: ["0+995x30", "0+980x30"],
  [`busway_${name}_duration_seconds_bucket{le="1"}`]: ["0+1000x30", "0+1000x30"],
  [`busway_${name}_duration_seconds_bucket{le="+Inf"}`]: ["0+1000x30", "0+1000x30"],
});

/**
 * For each alert: its series, each with a value a minute for a unit that is well enough and for one that is not; its
 * summary, as a function if each node has its own; and the labels that it has of its own. Two nodes of each unit report every series.
 */
const CASES = {
  BuswayNodeNotScraped: [{ "up{}": ["1x18 0 0", "0x30"] }, (node) => `Prometheus cannot scrape ${node}`],
  BuswayUnitNotScraped: [{ "up{}": ["1x19 0", "0x30"] }, "No node of the unit can be scraped"],
  BuswayNodeUnreachable: [
    { 'busway_node_up{node="broker-1",role="broker"}': ["1x18 0 0", "0x30"] },
    "Other nodes do not hear broker-1",
    { node: "broker-1" },
  ],
  BuswayContainersUnserved: [{ "busway_unserved_containers{}": ["0x19 32", "32x30"] }, "32 containers have no broker"],
  BuswayStoreDown: [
    { 'busway_store_up{store="one"}': ["1x19 0", "0x30"] },
    "No broker can use the store one",
    { store: "one" },
  ],
  BuswayStandbyBehind: [
    { 'busway_standby_lag_seconds{store="one"}': ["1x18 90 90", "1x10 60+60x20"] },
    "The standby of one is 10m 0s behind",
    { store: "one" },
  ],
  BuswayStandbyDown: [
    { 'busway_standby_store_up{store="one"}': ["1x18 0 0", "0x30"] },
    "The standby of one does not answer",
    { store: "one" },
  ],
  BuswayEntitiesNotListed: [
    { 'busway_namespace_listed{namespace="shop"}': ["1x18 0 0", "0x30"] },
    "A gateway cannot list entities",
  ],
  BuswayEntitiesNotAnswering: [
    {
      'busway_entity_up{namespace="shop",entity="a"}': ["1x17 0 0 0", "0x30"],
      'busway_entity_up{namespace="shop",entity="b"}': ["1x30", "0x30"],
      'busway_entity_up{namespace="shop",entity="c"}': ["1x30", "1x30"],
    },
    "2 entities of shop do not answer",
    { namespace: "shop" },
  ],
  BuswayRequestsFailing: [
    {
      'busway_refusals_total{kind="timeout"}': ["0+2x30", "0+4x30"],
      'busway_refusals_total{kind="entityNotFound"}': ["0+900x30", "0x30"],
    },
    "Requests fail through no fault of theirs",
  ],
  BuswayQuotaExceeded: [
    { 'busway_refusals_total{kind="quotaExceeded"}': ["0 1x30", "0x18 1 1"] },
    "Requests are refused because something is full",
  ],
  BuswayAuthenticationFailing: [
    { "busway_authentication_failures_total{}": ["0+25x30", "0+35x30"] },
    "A client has a stale key, or is guessing",
  ],
  BuswayNamespaceThrottled: [
    {
      'busway_throttled_total{namespace="shop",outcome="refused"}': ["0x17 9 9 9", "0+1x30"],
      'busway_throttled_total{namespace="shop",outcome="delayed"}': ["0+900x30", "0x30"],
    },
    "shop is over its rate",
    { namespace: "shop" },
  ],
  BuswayMessagesDeadLettered: [
    { 'busway_messages_dead_lettered_total{reason="FilterException"}': ["7x10 0x20", "0x10 1x20"] },
    "Messages were dead-lettered as FilterException",
    { reason: "FilterException" },
  ],
  BuswayMessagesExpiring: [{ "busway_messages_expired_total{}": ["0 1x30", "0x10 1x20"] }, "Messages expire unread"],
  BuswayLocksLost: [
    { 'busway_locks_lost_total{of="message"}': ["0+2x30", "0+4x30"] },
    "Receivers are slower than their locks",
  ],
  BuswayBacklogOld: [
    {
      'busway_oldest_message_age_seconds{namespace="shop",entity="parcels",subscription="heavy"}': [
        "590x30",
        "0+60x30",
      ],
    },
    "A message has waited 20m 0s in parcels/heavy",
    { namespace: "shop", entity: "parcels", subscription: "heavy" },
  ],
  BuswaySendsSlow: [slowness("send"), "Over 1% of sends take more than 250 ms"],
  BuswaySettlementsSlow: [slowness("settlement"), "Over 1% of settlements take more than 250 ms"],
};

/** A test in promtool's format, which requires the troubled unit's alerts after 20 minutes, and no other. */
function promtoolTest({ alert, labels, annotations }) {
  const [series, summary, ownLabels] = CASES[alert];
  const input_series = Object.entries(series).flatMap(([name, values]) =>
    ["busway-well", "busway"].flatMap((job, index) =>
      ["a", "b"].map((instance) => ({
        series: name.replace("{", `{job="${job}",instance="${instance}",`),
        values: values[index],
      })),
    ),
  );
  const expected = (more: object, text: string) => ({
    exp_labels: { job: "busway", ...labels, ...more },
    exp_annotations: { ...annotations, summary: text },
  });
  const exp_alerts =
    typeof summary === "function"
      ? ["a", "b"].map((instance) => expected({ instance }, summary(instance)))
      : [expected(ownLabels, summary)];
  return { interval: "1m", input_series, alert_rule_test: [{ eval_time: "20m", alertname: alert, exp_alerts }] };
}

describeWithPrograms(["promtool"], "the alerts", () => {
  const folder = useFolder();

  test("promtool finds them well formed, and each has a case here", async () => {
    const { stdout } = await run("promtool", ["check", "rules", "--lint-fatal", ALERTS]);
    expect(stdout).toContain(`SUCCESS: ${Object.keys(CASES).length} rules found`);
  });

  test.each(rules)("$alert fires for the unit that is in trouble, and not for its neighbour", async (rule) => {
    const file = join(folder(), `${rule.alert}.yaml`);
    writeFileSync(file, stringify({ rule_files: [ALERTS], tests: [promtoolTest(rule)] }));
    const { stdout } = await run("promtool", ["test", "rules", file]).catch((failure) => {
      throw new Error(`${failure.stdout}${failure.stderr}`);
    });
    expect(stdout).toContain("SUCCESS");
  });
});
