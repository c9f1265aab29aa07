import type { Logger } from "../model/logger.ts";
import { openEmbeddedStores, type Stores } from "../store/open.ts";
import type { Storage } from "./options.ts";

export function openStorage(storage: Storage, _logger: Logger): Promise<Stores> {
  switch (storage.kind) {
    case "memory":
      return openEmbeddedStores({ inMemory: true });
    case "directory":
      return openEmbeddedStores({ directory: storage.path });
    case "postgres":
      throw new Error("This build has no PostgreSQL stores.");
  }
}
