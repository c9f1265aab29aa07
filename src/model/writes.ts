interface RecordKey {
  readonly kind: string;
  readonly key: string;
}

interface Chunk {
  readonly pack: number;
  readonly chunk: number;
  readonly pieces: readonly Buffer[];
}

/** What one fragment adds to a commit. */
export interface Writes {
  drop: boolean;
  shed: boolean;
  readonly putChunks: Chunk[];
  readonly deletePacks: number[];
  readonly putRecords: Array<RecordKey & { readonly value: Buffer }>;
  readonly deleteRecords: RecordKey[];
  forgetIdsBeforeMs: number | null;
  readonly rememberIds: Array<readonly [id: string, seenAtMs: number]>;
}

export function noWrites(): Writes {
  return {
    drop: false,
    shed: false,
    putChunks: [],
    deletePacks: [],
    putRecords: [],
    deleteRecords: [],
    forgetIdsBeforeMs: null,
    rememberIds: [],
  };
}
