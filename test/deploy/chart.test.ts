import { expect, test } from "vitest";
import { HELM } from "../support/conda-tools.ts";
import { CHART, ofKind, render, selects } from "./support/chart.ts";
import { describeWithPrograms, run } from "./support/programs.ts";

const secrets = { rootKey: "the-root-key", store: "postgres://busway:a-password@db/busway" };
const podOf = (objects, role: string) =>
  ofKind(objects, "StatefulSet").find(({ metadata }) => metadata.name.endsWith(role)).spec.template;

describeWithPrograms([HELM], "the Helm chart", () => {
  test("passes Helm's strict lint", async () => {
    const { stdout } = await run(HELM, ["lint", "--strict", CHART, "--set=image.repository=busway,secrets.existing=s"]);
    expect(stdout).toContain("1 chart(s) linted, 0 chart(s) failed");
  });

  test("a disruption may take one gateway and one broker, and counts no other release's", () => {
    const objects = render({ secrets });
    const pods = [objects, render({ secrets }, "other")].flatMap((each) => ofKind(each, "StatefulSet"));
    const budgets = ofKind(objects, "PodDisruptionBudget").map(({ spec }) => [
      spec.maxUnavailable,
      ...pods
        .filter((set) => selects(spec.selector.matchLabels, set.spec.template.metadata.labels))
        .map((set) => set.metadata.name),
    ]);
    expect(budgets).toEqual([
      [1, "busway-broker"],
      [1, "busway-gateway"],
    ]);
  });

  test.each([
    [{}, 30],
    [{ stopNoticeMs: 0, stopGraceMs: 0 }, 30],
    [{ stopNoticeMs: 30_500, stopGraceMs: 600_000 }, 646],
  ])("a gateway with %o is given %i seconds to stop", (gateway, seconds) => {
    const objects = render({ secrets, gateway });
    expect(podOf(objects, "gateway").spec.terminationGracePeriodSeconds).toBe(seconds);
    expect(podOf(objects, "broker").spec.terminationGracePeriodSeconds).toBe(30);
  });

  test("secrets stand only in the Secret, and a change of one replaces the pods", () => {
    const objects = render({ secrets });
    expect(JSON.stringify(objects.filter(({ kind }) => kind !== "Secret"))).not.toMatch(/the-root-key|a-password/);
    expect(render({ secrets })).toEqual(objects);
    const changed = render({ secrets: { ...secrets, messagingStores: { one: "postgres://db/one" } } });
    expect(podOf(changed, "broker")).not.toEqual(podOf(objects, "broker"));
  });

  test("with a Secret of your own it makes none, and each role reads only the keys that it needs", () => {
    const objects = render({ secrets: { existing: "mine" } });
    const keysOf = (role: string) =>
      podOf(objects, role)
        .spec.containers[0].env.flatMap(({ valueFrom }) => valueFrom.secretKeyRef ?? [])
        .map(({ name, key }) => `${name}/${key}`);
    expect(ofKind(objects, "Secret")).toEqual([]);
    expect(keysOf("gateway")).toEqual(["mine/store", "mine/root-key"]);
    expect(keysOf("broker")).toEqual(["mine/store", "mine/messaging-stores"]);
  });

  test("each of twenty gateways has a Service, and adding them restarts no pod", () => {
    const relays = {
      domain: "relay.test",
      serviceType: "LoadBalancer",
      annotations: { name: "$(POD_NAME).relay.test" },
    };
    const objects = render({ secrets, relays, gateway: { replicas: 20 } });
    const own = ofKind(objects, "Service").filter(({ spec }) => spec.type === "LoadBalancer");
    expect(own.map(({ metadata, spec }) => [metadata.annotations.name, ...Object.values(spec.selector)])).toEqual(
      Array.from({ length: 20 }, (_, index) => [`busway-gateway-${index}.relay.test`, `busway-gateway-${index}`]),
    );
    expect(podOf(objects, "gateway")).toEqual(podOf(render({ secrets, relays }), "gateway"));
  });

  test.each([
    [{ secrets, image: {} }, "Give image.repository"],
    [{ secrets: { store: secrets.store } }, "Give secrets.rootKey"],
    [{ secrets: { rootKey: "key" } }, "Give secrets.store"],
    [{ secrets: { ...secrets, existing: "mine" } }, "but not both"],
    [{ secrets: { ...secrets, messagingStores: { "a b": "postgres://db/a" } } }, "a b"],
    [{ secrets, gateway: { replica: 3 } }, "replica"],
    [{ secrets, broker: { stopGraceMs: 1 } }, "stopGraceMs"],
    [{ secrets, hostnames: ["bus.example.com:5671"] }, "hostnames"],
    [{ secrets, env: [{ name: "BUSWAY_CACHE_MB", value: 64 }] }, "want string"],
  ])("a mistake in the values is named (%#)", (values, named) => {
    expect(() => render(values)).toThrow(named);
  });

  test.each(["9-busway", "bus.way", "b".repeat(38)])(
    "the release %s, which cannot name a Service, is refused",
    (name) => {
      expect(() => render({ secrets }, name)).toThrow("must begin with a letter");
    },
  );
});
