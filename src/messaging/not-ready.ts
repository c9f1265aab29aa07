import type { Pack } from "./storage/pack.ts";
import type { Page } from "./storage/page.ts";
import type { FragmentRecord, RecordKind } from "./storage/records.ts";

/** Something that has to be fetched, stored or waited for before work can go on. */
export type Need =
  | { readonly kind: "packs"; readonly packs: readonly Pack[] }
  | { readonly kind: "pages"; readonly pages: readonly Page[]; readonly areOnlyWritten?: true }
  | { readonly kind: "upload"; readonly bytes: Buffer }
  | { readonly kind: "messageIds"; readonly ids: readonly string[] }
  | { readonly kind: "forwardTarget"; readonly name: string }
  | {
      readonly kind: "records";
      readonly recordKind: RecordKind;
      readonly keys: readonly string[];
      /** They are not read before this commit is durable. */
      readonly writtenInCommit: number;
      supply(values: ReadonlyArray<Buffer | null>): void;
    }
  /** The next few records of a kind, in the order of their keys. */
  | {
      readonly kind: "range";
      readonly recordKind: RecordKind;
      readonly afterKey: string;
      supply(records: readonly FragmentRecord[]): void;
    }
  /** All that is written so far must be durable. */
  | { readonly kind: "commit" }
  /** The work has got some way and has kept its place. It lets others run, and needs nothing that it was given so far. */
  | { readonly kind: "turn" };

/**
 * Thrown only where the work can be run again from its start. The container meets the need, and does that. It is no
 * Error, since it is thrown for every read and a stack trace would cost more than the read.
 */
export class NotReady {
  constructor(readonly need: Need) {}
}
