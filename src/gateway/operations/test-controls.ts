/** What development mode offers a test suite, over HTTP and in `startBusway` alike. */

import type { Catalog } from "../../catalog/index.ts";
import { nameKey } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import { FAULT_KINDS, type Fault } from "../../model/fault.ts";
import { parseAddress } from "../../model/paths.ts";
import type { Faults } from "./faults.ts";
import type { Services } from "./services.ts";

export type TestControls = Pick<
  Services,
  "runtime" | "entities" | "connections" | "faults" | "configured" | "sharedOffsetMs" | "advanceNamespace"
>;

/** Gives its name. One that could not be filled is not left behind. */
export async function createThrowaway(
  { runtime, configured }: TestControls,
  catalog: Catalog,
  asked: { readonly name?: string; readonly fromConfig?: boolean },
): Promise<string> {
  if (asked.fromConfig && configured === null)
    throw new RefusalError("badArgument", "There is nothing to copy: this server was started without a config file.");
  const { name } = await catalog.namespaces.create(asked.name ?? `test-${runtime.random.bytes(6).toString("hex")}`);
  if (!asked.fromConfig || configured === null) return name;
  try {
    const { copyConfig } = await import("../../topology/apply.ts");
    await copyConfig(catalog, configured, name);
    return name;
  } catch (error) {
    await catalog.namespaces.delete(name);
    throw error;
  }
}

export function requireFaults({ faults }: Pick<TestControls, "faults">): Faults {
  if (faults === null) throw new RefusalError("notAllowed", "This works only in development mode.");
  return faults;
}

export async function injectFault(parts: TestControls, namespace: string, fault: Fault): Promise<void> {
  const faults = requireFaults(parts);
  const { kind, durationMs = null, count = durationMs === null ? 1 : null } = fault;
  if (!FAULT_KINDS.includes(kind)) {
    throw new RefusalError("badArgument", `A fault's kind must be one of ${FAULT_KINDS.join(", ")}.`);
  }
  const address = fault.entity === undefined ? null : parseAddress(fault.entity);
  const endpoint = address && (await parts.entities.resolve(namespace, address));
  if (kind === "droppedConnection") {
    if (fault.count !== undefined || durationMs !== null) {
      throw new RefusalError(
        "badArgument",
        "Connections are dropped once and at once: leave out count and durationMs.",
      );
    }
    await parts.connections.drop({ namespace, path: address?.path });
    return;
  }
  const subscription = endpoint?.subscription ? nameKey(endpoint.subscription.name) : null;
  if (kind === "serverBusy" && subscription !== null) {
    throw new RefusalError("badArgument", "A busy server refuses sends, so name the topic and not its subscription.");
  }
  await faults.arm({ kind, namespace, entityId: endpoint?.definition.id ?? null, subscription, count, durationMs });
}
