import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { PROGRAM } from "../../../scripts/local-unit.js";
import { freePort } from "../../../scripts/postgres.js";
import { ROOT } from "../../../scripts/project.js";
import { HELM } from "../../support/conda-tools.ts";
import { ROOT_KEY } from "../../support/secured-server.ts";
import { waitFor } from "../../support/unit.ts";
import { run, startProcess } from "./programs.ts";

export const CHART = join(ROOT, "deploy/helm/busway");

/** Gives the objects that Helm renders, for the Kubernetes namespace "shop". */
export function render(values: object, release = "busway") {
  const input = JSON.stringify({ image: { repository: "busway" }, ...values });
  const args = ["template", release, CHART, "--namespace=shop", "--values=-"];
  const text = execFileSync(HELM, args, { input, encoding: "utf8", stdio: "pipe" });
  return parseAllDocuments(text).map((document) => {
    if (document.errors.length > 0) throw document.errors[0];
    return document.toJS();
  });
}

export const ofKind = (objects, kind: string) => objects.filter((object) => object.kind === kind);

export const selects = (selector: object, labels: object) =>
  Object.entries(selector).every(([name, value]) => labels[name] === value);

/** What a kubelet makes of a StatefulSet's template, with a process for a container and a loopback address for a pod's. */
class Pod {
  readonly name: string;
  readonly labels: object;
  readonly spec;
  readonly container;
  process: ReturnType<typeof startProcess>;

  constructor(
    private readonly objects,
    set,
    ordinal: number,
    readonly ip: string,
  ) {
    this.name = `${set.metadata.name}-${ordinal}`;
    this.labels = { ...set.spec.template.metadata.labels, "statefulset.kubernetes.io/pod-name": this.name };
    this.spec = set.spec.template.spec;
    [this.container] = this.spec.containers;
  }

  get env() {
    const fields = { "metadata.name": this.name, "status.podIP": this.ip };
    const secretOf = ({ name, key }) => {
      const { data } = ofKind(this.objects, "Secret").find(({ metadata }) => metadata.name === name);
      return Buffer.from(data[key], "base64").toString();
    };
    return Object.fromEntries(
      this.container.env.map(({ name, value, valueFrom }) => [
        name,
        value ?? (valueFrom.fieldRef ? fields[valueFrom.fieldRef.fieldPath] : secretOf(valueFrom.secretKeyRef)),
      ]),
    );
  }

  port(name = "client"): number {
    return this.container.ports.find((port) => port.name === name).containerPort;
  }

  /** `mounts` has the folder on this machine of each Secret that is mounted. */
  start(mounts: Record<string, string> = {}) {
    const { env } = this;
    const mounted = (text: string) =>
      this.container.volumeMounts.reduce((result, { name, mountPath }) => {
        const { secret } = this.spec.volumes.find((volume) => volume.name === name);
        return result.replace(mountPath, mounts[secret.secretName]);
      }, text);
    const args = this.container.args.map((arg) =>
      mounted(arg.replace(/\$\((\w+)\)/g, (all, name) => env[name] ?? all)),
    );
    const [, entrypoint] = JSON.parse(/^ENTRYPOINT (.*)/m.exec(readFileSync(join(ROOT, "Dockerfile"), "utf8"))[1]);
    this.process = startProcess(process.execPath, [entrypoint.replace("/opt/busway/", ROOT), ...args], { env });
  }

  /** Gives the status of the answer. */
  async probe(kind: "startup" | "liveness" | "readiness") {
    const { path, port } = this.container[`${kind}Probe`].httpGet;
    const response = await fetch(`http://${this.ip}:${this.port(port)}${path}`);
    await response.text();
    return response.status;
  }

  async ready() {
    await waitFor(this.name, async () => (await this.probe("readiness")) === 200).catch((cause) => {
      throw new Error(`${this.name} is not ready:\n${this.process.log}`, { cause });
    });
  }
}

/** The pods of a release with two gateways and two brokers, on new databases. None has been started. */
export async function planRelease(postgres, values: object = {}) {
  const [store, one, two] = [
    await postgres.createDatabase(),
    await postgres.createDatabase(),
    await postgres.createDatabase(),
  ];
  const port = await freePort();
  const peerPort = await waitFor("a second port", () => freePort().then((other) => other !== port && other));
  const objects = render({
    secrets: { rootKey: ROOT_KEY, store, messagingStores: { one, two } },
    // The pods share this machine's network, so each must listen on its own address alone.
    listen: { host: "$(POD_IP)", port, peerPort },
    broker: { replicas: 2 },
    ...values,
  });
  const pods: Pod[] = [];
  for (const set of ofKind(objects, "StatefulSet")) {
    for (let ordinal = 0; ordinal < set.spec.replicas; ordinal++) {
      pods.push(new Pod(objects, set, ordinal, `127.0.0.${pods.length + 2}`));
    }
  }
  const withRole = (role: string) => pods.filter(({ labels }) => labels["app.kubernetes.io/component"] === role);
  return {
    pods,
    gateways: withRole("gateway"),
    brokers: withRole("broker"),
    store,
    messagingStores: [one, two],
    /** The addresses to which a Service leads one of its ports. */
    endpoints(name: string, servicePort: number) {
      const { spec } = ofKind(objects, "Service").find(({ metadata }) => metadata.name === name);
      const { targetPort } = spec.ports.find((each) => each.port === servicePort);
      const chosen = pods.filter(({ labels }) => selects(spec.selector, labels));
      return chosen.map((pod) => ({ host: pod.ip, port: pod.port(targetPort) }));
    },
    async start(mounts = {}) {
      for (const pod of pods) pod.start(mounts);
      await Promise.all(pods.map((pod) => pod.ready()));
    },
    destroy: () => Promise.all(pods.map((pod) => pod.process?.end("SIGKILL"))),
  };
}

export type Release = Awaited<ReturnType<typeof planRelease>>;

/** For a client on this machine, which needs no TLS. */
export function connectionStringOf(pod: Pod) {
  const key = `SharedAccessKeyName=RootManageSharedAccessKey;SharedAccessKey=${ROOT_KEY}`;
  return `Endpoint=sb://${pod.ip}:${pod.port()};${key};UseDevelopmentEmulator=true`;
}

/** Runs the command line against a pod, and gives what it printed. */
export async function busway(pod: Pod, ...args: string[]) {
  const env = { BUSWAY_CONNECTION_STRING: connectionStringOf(pod) };
  return (await run(process.execPath, [PROGRAM, ...args], { env })).stdout;
}
