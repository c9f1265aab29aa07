import type pg from "pg";

const FILE_HEADER_BYTES = 19;

/** The fields of one row, read in order. None may be null. */
export class BinaryRow {
  constructor(
    private readonly data: Buffer,
    private offset: number,
  ) {}

  /** Valid only until the row's callback returns. */
  view(): Buffer {
    const start = this.offset + 4;
    this.offset = start + this.data.readInt32BE(this.offset);
    return this.data.subarray(start, this.offset);
  }

  /** A copy that shares its memory with nothing. */
  bytes(): Buffer {
    const view = this.view();
    const copy = Buffer.allocUnsafeSlow(view.length);
    copy.set(view);
    return copy;
  }

  text(): string {
    return this.view().toString();
  }

  integer(): number {
    return this.view().readInt32BE();
  }
}

/**
 * Runs a query through binary COPY, because `pg` can take ordinary results only as text, in which bytes double in
 * size. COPY has no parameters, so the caller quotes its values. The server sends each row as one message.
 */
export function copyOut(client: pg.ClientBase, select: string, onRow: (row: BinaryRow) => void): Promise<void> {
  return new Promise((resolve, reject) => {
    let headerBytes = FILE_HEADER_BYTES;
    let failure: unknown;
    const query = {
      // A long load is fine while rows keep coming, which the connection's own deadline sees to.
      submit: (connection: pg.Connection): void =>
        connection.query(`SET LOCAL statement_timeout = 0; COPY (${select}) TO STDOUT (FORMAT binary)`),
      handleCopyData: ({ chunk }: { chunk: Buffer }): void => {
        const isTrailer = chunk.readInt16BE(headerBytes) === -1;
        try {
          if (!isTrailer) onRow(new BinaryRow(chunk, headerBytes + 2));
        } catch (error) {
          failure ??= error;
        }
        headerBytes = 0;
      },
      handleCommandComplete: (): void => {},
      handleError: reject,
      handleReadyForQuery: (): void => (failure === undefined ? resolve() : reject(failure)),
    };
    client.query(query);
  });
}
