import type { Runtime } from "../base/runtime.ts";
import type { NamespaceSizes, SizeReport } from "../broker/namespace-sizes.ts";
import type { Catalog } from "../catalog/index.ts";
import { Bulletins } from "../cluster/peers/bulletins.ts";
import type { Peers } from "../cluster/peers/peers.ts";

const MEGABYTE = 1024 * 1024;

/** Gives a broker the namespaces' size limits and, while there are any, what the other brokers hold. */
export function followSizeLimits(sizes: NamespaceSizes, catalog: Catalog, peers: Peers, runtime: Runtime): void {
  const bulletins = new Bulletins<SizeReport>(peers, runtime.steadyClock, {
    name: "sizes.report",
    except: "gateway",
    write: () => sizes.report(),
    read: (report) => sizes.learn(report),
  });
  let isReportDue = false;
  sizes.onNotableChange = (): void => {
    if (isReportDue) return;
    isReportDue = true;
    runtime.defer(() => {
      isReportDue = false;
      bulletins.tell();
    });
  };
  const readLimits = (): void => {
    const limits = catalog.namespaces
      .list()
      .flatMap(({ name, maxSizeInMegabytes: size }) => (size === undefined ? [] : [[name, size * MEGABYTE] as const]));
    sizes.setLimits(limits);
    bulletins.turn(limits.length > 0);
  };
  catalog.onChange(({ kind }) => kind === "keys" && readLimits());
  readLimits();
}
