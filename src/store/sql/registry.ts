import type { Registry, RegistryEntry } from "../gateway-store.ts";
import type { SqlDatabase } from "./database.ts";

const WRITES_BETWEEN_SWEEPS = 100;

export class SqlRegistry implements Registry {
  private readonly isLive: string;
  private writes = 0;

  constructor(private readonly database: SqlDatabase) {
    this.isLive = `(registry.expires_at_ms IS NULL OR registry.expires_at_ms > ${database.nowMsSql})`;
  }

  async put(section: string, entry: RegistryEntry, timeToLiveMs: number | null): Promise<void> {
    await this.writeIf("true", section, entry, timeToLiveMs);
  }

  acquire(section: string, entry: RegistryEntry, timeToLiveMs: number | null): Promise<boolean> {
    return this.writeIf(`registry.holder = excluded.holder OR NOT ${this.isLive}`, section, entry, timeToLiveMs);
  }

  async renew(section: string, holder: string, timeToLiveMs: number): Promise<number> {
    // An entry that was written to last for ever stays so.
    const renewed = await this.database.query(
      `UPDATE registry
       SET expires_at_ms = CASE WHEN expires_at_ms IS NOT NULL THEN ${this.database.nowMsSql} + $3 END
       WHERE section = $1 AND holder = $2 AND ${this.isLive} RETURNING 1`,
      [section, holder, timeToLiveMs],
    );
    return renewed.length;
  }

  list(section: string, keyPrefix: string): Promise<readonly RegistryEntry[]> {
    return this.database.query<RegistryEntry>(
      `SELECT key, holder, value FROM registry
       WHERE section = $1 AND key >= $2 AND substr(key, 1, length($2)) = $2 AND ${this.isLive} ORDER BY key`,
      [section, keyPrefix],
    );
  }

  async remove(section: string, key: string): Promise<void> {
    await this.database.query("DELETE FROM registry WHERE section = $1 AND key = $2", [section, key]);
  }

  private async writeIf(
    mayReplace: string,
    section: string,
    entry: RegistryEntry,
    timeToLiveMs: number | null,
  ): Promise<boolean> {
    const written = await this.database.query(
      `INSERT INTO registry VALUES ($1, $2, $3, $4, ${this.database.nowMsSql} + $5)
       ON CONFLICT (section, key) DO UPDATE
       SET holder = excluded.holder, value = excluded.value, expires_at_ms = excluded.expires_at_ms
       WHERE ${mayReplace} RETURNING 1`,
      [section, entry.key, entry.holder, entry.value, timeToLiveMs],
    );
    if (this.writes++ % WRITES_BETWEEN_SWEEPS === 0) {
      await this.database.query(`DELETE FROM registry WHERE NOT ${this.isLive}`);
    }
    return written.length > 0;
  }
}
