import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { waitFor } from "../../../scripts/local-unit.js";
import { type PostgresServer, startPostgres } from "../../../scripts/postgres.js";
import { limitFileSize, runAsOwnerOf } from "./disk.ts";

const settings = { synchronous_standby_names: "*", wal_keep_size: "512MB", wal_retrieve_retry_interval: "100ms" };

/** Throws away what the server has, and has it follow the primary. */
export async function makeStandby(server: PostgresServer, primaryUrl: string) {
  const { directory, binaries } = server;
  await server.kill();
  for (const name of readdirSync(directory)) rmSync(join(directory, name), { recursive: true });
  const flags = ["--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"];
  await runAsOwnerOf(directory, join(binaries, "pg_basebackup"), ["-D", directory, "-d", primaryUrl, ...flags]);
  await server.start();
}

/** A PostgreSQL primary with a synchronous standby. Each fault resolves when the two are in step again. */
export class DatabasePair {
  private constructor(
    public primary: PostgresServer,
    public standby: PostgresServer,
  ) {}

  static async start() {
    const pair = new DatabasePair(await startPostgres({ settings }), await startPostgres({ settings }));
    await pair.rebuildStandby().catch(async (error) => {
      await pair.destroy();
      throw error;
    });
    return pair;
  }

  async restart(how: "stop" | "kill") {
    await this.primary[how]();
    await this.primary.start();
    await this.inStep();
  }

  async promote() {
    await this.primary.kill();
    await this.standby.query("SELECT pg_promote()");
    [this.primary, this.standby] = [this.standby, this.primary];
    await this.rebuildStandby();
  }

  /** PostgreSQL ends when it cannot write its log, so it is started again once there is room. */
  async fillDisk(durationMs: number) {
    const { directory } = this.primary;
    await limitFileSize(directory, Number.parseInt(readFileSync(join(directory, "postmaster.pid"), "utf8"), 10), 0);
    const backends: Array<{ pid: number }> = await this.primary
      .query("SELECT pid FROM pg_stat_activity")
      .catch(() => []);
    // Some of them end meanwhile.
    await Promise.allSettled(backends.map(({ pid }) => limitFileSize(directory, pid, 0)));
    await expect(this.primary.query("CREATE TABLE no_room ()")).rejects.toThrow();
    await sleep(durationMs);
    await this.restart("kill");
  }

  async destroy() {
    await Promise.all([this.primary.destroy(), this.standby.destroy()]);
  }

  private async rebuildStandby() {
    await makeStandby(this.standby, this.primary.url());
    await this.inStep();
  }

  private async inStep() {
    const sql = "SELECT FROM pg_stat_replication WHERE state = 'streaming' AND sync_state = 'sync'";
    await waitFor("the standby", async () => (await this.primary.query(sql)).length > 0);
  }
}
