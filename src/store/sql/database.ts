export type SqlValue = string | number | null;

/** Parameters are written $1, $2 and so on. Statements keep to the SQL that SQLite and PostgreSQL share. */
export interface SqlSession {
  query<Row>(sql: string, parameters?: readonly SqlValue[]): Promise<Row[]>;
  /** Several statements, with no parameters and no result. */
  script(sql: string): Promise<void>;
}

export interface SqlDatabase extends SqlSession {
  /** Names the store in a sentence. It holds no password. */
  readonly label: string;
  /** An expression for Unix time in milliseconds, by the database's clock. */
  readonly nowMsSql: string;
  /** One transaction, rolled back if `work` throws. `work` may be run again after a rollback. */
  write<T>(work: (session: SqlSession) => Promise<T>): Promise<T>;
  /** Reads from one snapshot. */
  read<T>(work: (session: SqlSession) => Promise<T>): Promise<T>;
  /** For one that is not upgraded when it is opened, because other nodes share it. */
  upgrade?(mayUpgrade: (session: SqlSession) => Promise<boolean>): Promise<boolean>;
  close(): Promise<void>;
}

/** Neither engine keeps a NUL in text. This escape keeps order and prefixes, and leaves all other text as it is. */
export function escapeText(value: SqlValue): SqlValue {
  if (typeof value !== "string") return value;
  return value.replaceAll("\x01", "\x01\x02").replaceAll("\0", "\x01\x01");
}

export function unescapeRows<Row>(rows: Array<Record<string, unknown>>): Row[] {
  for (const row of rows) {
    for (const column in row) {
      const value = row[column];
      if (typeof value !== "string" || !value.includes("\x01")) continue;
      row[column] = value.replaceAll("\x01\x01", "\0").replaceAll("\x01\x02", "\x01");
    }
  }
  return rows as Row[];
}

/** Each count of rows is a statement of its own, which stays prepared. */
const ROWS_PER_INSERT = 50;

export async function insertRows(
  session: SqlSession,
  table: string,
  rows: ReadonlyArray<readonly SqlValue[]>,
  onConflict = "",
): Promise<void> {
  for (let start = 0; start < rows.length; start += ROWS_PER_INSERT) {
    const some = rows.slice(start, start + ROWS_PER_INSERT);
    const tuples = some.map((row, index) => `(${row.map((_, column) => `$${index * row.length + column + 1}`)})`);
    await session.query(`INSERT INTO ${table} VALUES ${tuples} ${onConflict}`, some.flat());
  }
}

/** For a query that always gives exactly one row, such as a count. */
export async function queryOne<Row>(session: SqlSession, sql: string, parameters?: readonly SqlValue[]): Promise<Row> {
  const [row] = await session.query<Row>(sql, parameters);
  if (row === undefined) throw new Error(`A row that must be there is missing: ${sql}`);
  return row;
}
