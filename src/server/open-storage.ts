import type { Logger } from "../base/logger.ts";
import type { Certificates } from "../gateway/listener/tls-terminator.ts";
import type { PortRequest } from "../model/fronts.ts";
import { messageOf, READ_ONLY } from "../store/errors.ts";
import { openEmbeddedStores, openPostgresStores } from "../store/open.ts";
import type { Stores } from "../store/stores.ts";
import type { ServerOptions, Storage } from "./options.ts";
import type { Teardown } from "./teardown.ts";

export interface OpenStorage {
  readonly stores: Stores;
  /** To be called just before the node opens its ports. Gives those that it is to open. */
  takePorts(): readonly PortRequest[];
}

/** If the gateway store is a standby, this waits for its promotion, and answers on the node's ports meanwhile. */
export async function awaitStorage(
  options: ServerOptions,
  files: Certificates | undefined,
  teardown: Teardown,
): Promise<OpenStorage> {
  const { storage, logger } = options;
  const open = (): Promise<Stores> => openStorage(storage, logger, options.role !== "gateway");
  try {
    return { stores: await open(), takePorts: () => options.ports };
  } catch (error) {
    if (storage.kind !== "postgres" || !messageOf(error).includes(READ_ONLY)) throw error;
    const { StandbyNode } = await import("./site/standby-node.ts");
    const standby = new StandbyNode(options, storage);
    teardown.add(() => standby.close());
    // It may have been promoted just now.
    if (!(await standby.start(files)))
      return { stores: await standby.close().then(open), takePorts: () => options.ports };
    const stores = await standby.openWhenPromoted(open, options.onStandby?.(standby.ports));
    const takePorts = (): PortRequest[] => {
      standby.closePorts();
      standby.close().catch((err: unknown) => logger.warn({ err }, "could not close the connections of the wait"));
      return standby.ports.map((port) => ({ port, optional: false }));
    };
    return { stores, takePorts };
  }
}

/** A process that runs no broker needs no messaging store, and must not add one to the unit. */
export function openStorage(storage: Storage, logger: Logger, hasBroker: boolean): Promise<Stores> {
  switch (storage.kind) {
    case "memory":
      return openEmbeddedStores({ inMemory: true });
    case "directory":
      return openEmbeddedStores({ directory: storage.path });
    case "postgres":
      return openPostgresStores({ gatewayUrl: storage.url, messaging: hasBroker ? storage.messaging : null, logger });
  }
}
