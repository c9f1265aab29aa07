/** These field names are part of the stored format. */

export type Right = "Send" | "Listen" | "Manage" | "View";

export interface AuthorizationRule {
  readonly keyName: string;
  readonly primaryKey: string;
  readonly secondaryKey: string;
  readonly rights: readonly Right[];
}
