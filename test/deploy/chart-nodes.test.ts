import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { connect as connectTls } from "node:tls";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { WebSocket } from "ws";
import { PROGRAM } from "../../scripts/local-unit.js";
import { administer, connect, receive } from "../cluster/clients.ts";
import { HELM } from "../support/conda-tools.ts";
import { usePostgres } from "../support/postgres.ts";
import { sign } from "../support/secured-server.ts";
import { busway, connectionStringOf, planRelease, type Release } from "./support/chart.ts";
import { describeWithPrograms, run, useFolder } from "./support/programs.ts";

async function handshake(endpoint, servername: string, ca: string) {
  const socket = connectTls({ ...endpoint, servername, ca });
  await once(socket, "secureConnect").finally(() => socket.destroy());
}

describeWithPrograms([HELM, "openssl"], "nodes started from what the chart renders", () => {
  const postgres = usePostgres();
  const folder = useFolder();

  describe("with the local authority", () => {
    let release: Release;
    let ca: string;
    const status = async () => JSON.parse(await busway(release.gateways[0], "status", "--json"));

    beforeAll(async () => {
      release = await planRelease(postgres(), { hostnames: ["bus.example.com"] });
      await release.start();
      // As the chart's notes have it: in a gateway's own environment.
      ca = (await run(process.execPath, [PROGRAM, "ca"], { env: release.gateways[0].env })).stdout;
    });
    afterAll(() => release?.destroy());

    test("they form one unit, named after their pods, and warn of no setting", async () => {
      const names = async () => {
        const { nodes, stores } = await status();
        return [...nodes.map(({ id, role }) => `${id} ${role}`), ...stores.map(({ name }) => name)].sort();
      };
      await expect
        .poll(names)
        .toEqual([
          ...["busway-broker-0 broker", "busway-broker-1 broker"],
          ...["busway-gateway-0 gateway", "busway-gateway-1 gateway"],
          ...["one", "two"],
        ]);
      for (const pod of release.pods) {
        expect([await pod.probe("startup"), await pod.probe("liveness")]).toEqual([200, 200]);
        expect(pod.process.log).not.toMatch(/^warning/m);
      }
    });

    test("one authority vouches for the Service, inside the cluster and outside", async () => {
      expect(ca.match(/BEGIN CERTIFICATE/g)).toHaveLength(1);
      const endpoints = [5671, 443].flatMap((port) => release.endpoints("busway", port));
      expect(endpoints).toHaveLength(4);
      for (const endpoint of endpoints) {
        for (const name of ["busway.shop.svc", "bus.example.com"]) await handshake(endpoint, name, ca);
      }
    });

    test("a relay's listener at one gateway meets a sender at the other, through that one's own Service", async () => {
      const open = (url: string, endpoint) => {
        const createConnection = () => connectTls({ ...endpoint, servername: new URL(url).hostname, ca });
        const socket = new WebSocket(url, { createConnection, headers: { ServiceBusAuthorization: sign() } });
        socket.on("error", () => {});
        onTestFinished(() => socket.terminate());
        return socket;
      };
      const [first, second] = release.endpoints("busway", 443);
      const control = open("wss://busway.shop.svc/$hc/office?sb-hc-action=listen", first);
      await once(control, "open");
      const sender = open("wss://busway.shop.svc/$hc/office?sb-hc-action=connect", second);
      sender.on("open", () => sender.send("hello"));

      const { address } = JSON.parse(String((await once(control, "message"))[0])).accept;
      const { hostname, port } = new URL(address);
      expect(hostname).toBe("busway-gateway-1.shop.svc");
      const endpoints = release.endpoints(hostname.split(".")[0], Number(port || 443));
      expect(endpoints).toEqual([second]);
      expect(String((await once(open(address, endpoints[0]), "message"))[0])).toBe("hello");
    });

    test("on SIGTERM a gateway turns unready but stays live, a broker drains, and both come back", async () => {
      const [staying, leaving] = release.gateways.map((pod) => ({ connectionString: connectionStringOf(pod) }));
      await administer(leaving).createQueue("orders");
      const client = connect(leaving);
      await client.createSender("orders").sendMessages({ body: "kept" });
      await client.close();

      const [gateway, broker] = [release.gateways[1], release.brokers[1]];
      await expect.poll(async () => (await status()).containers.map(({ owner }) => owner)).toContain(broker.name);
      const stopped = gateway.process.end("SIGTERM");
      await expect.poll(() => gateway.probe("readiness")).toBe(503);
      expect(await gateway.probe("liveness")).toBe(200);
      expect(await Promise.all([stopped, broker.process.end("SIGTERM")])).toEqual([0, 0]);
      await expect.poll(async () => (await status()).moves.map(({ reason }) => reason)).toContain("drain");

      for (const pod of [gateway, broker]) pod.start();
      await Promise.all([gateway.ready(), broker.ready()]);
      expect(await receive(connect(staying).createReceiver("orders"), 1)).toMatchObject([{ body: "kept" }]);
    });

    test("while the messaging stores are down, no pod is ready and none is to be restarted", async () => {
      for (const url of release.messagingStores) await postgres().takeDown(url);
      for (const pod of release.pods) {
        await expect.poll(() => pod.probe("readiness")).toBe(503);
        expect(await pod.probe("liveness")).toBe(200);
      }
    });
  });

  test("with one database and a certificate of your own, every node offers that certificate", async () => {
    const [cert, key] = [join(folder(), "tls.crt"), join(folder(), "tls.key")];
    await run("openssl", [
      ...["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=bus"],
      ...["-addext", "subjectAltName=DNS:bus.example.com", "-out", cert, "-keyout", key],
    ]);
    const release = await planRelease(postgres(), {
      secrets: { rootKey: "another-root-key", store: await postgres().createDatabase() },
      tls: { existingSecret: "my-certificate" },
      gateway: { replicas: 1 },
      broker: { replicas: 1 },
    });
    onTestFinished(async () => void (await release.destroy()));
    await release.start({ "my-certificate": folder() });
    const endpoints = release.endpoints("busway-nodes", release.pods[0].port());
    expect(endpoints).toHaveLength(2);
    for (const endpoint of endpoints) await handshake(endpoint, "bus.example.com", readFileSync(cert, "utf8"));
  });
});
