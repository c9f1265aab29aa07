import type { Logger } from "../model/logger.ts";
import { openEmbeddedStores, openPostgresStores, type Stores } from "../store/open.ts";
import type { Storage } from "./options.ts";

export function openStorage(storage: Storage, logger: Logger): Promise<Stores> {
  switch (storage.kind) {
    case "memory":
      return openEmbeddedStores({ inMemory: true });
    case "directory":
      return openEmbeddedStores({ directory: storage.path });
    case "postgres":
      return openPostgresStores({ gatewayUrl: storage.url, messaging: storage.messaging, logger });
  }
}
