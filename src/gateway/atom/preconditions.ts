/**
 * An ETag has two parts. The first stands for the definition, and is all that a change must match, so that traffic
 * never fails an update. The second stands for the whole description, so that a 304 never hides new counts.
 */

import type { IncomingHttpHeaders } from "node:http";
import type { EntityDefinition, RuleDefinition, SubscriptionDefinition } from "../../model/definitions.ts";
import { RefusalError } from "../../model/errors.ts";
import { digest, revisionOf } from "../revisions.ts";
import { preconditionFailed } from "./refusals.ts";

type Definition = EntityDefinition | SubscriptionDefinition | RuleDefinition;

/** Without its quotes. */
export function entityTag(revision: string, description: string): string {
  return `${revision}-${digest(description)}`;
}

/** Azure writes its own tags without quotes, and a proxy that compresses marks them as weak. */
function tagsIn(header: string | undefined): string[] | null {
  return header?.split(",").map((tag) => tag.trim().replace(/^(?:W\/)?"(.*)"$/, "$1")) ?? null;
}

function namesRevision(tags: readonly string[], revision: string | null): boolean {
  return tags.some((tag) => tag === "*" || tag.split("-", 1)[0] === revision);
}

/** What a request's `If-Match` and `If-None-Match` ask of something that exists. A list has no tag. */
export class Preconditions {
  private readonly match: readonly string[] | null;
  private readonly noneMatch: readonly string[];

  constructor(headers: IncomingHttpHeaders) {
    if (headers["if-unmodified-since"] !== undefined) {
      throw new RefusalError("badArgument", "The header If-Unmodified-Since is not supported. Use If-Match.");
    }
    this.match = tagsIn(headers["if-match"]);
    this.noneMatch = tagsIn(headers["if-none-match"]) ?? [];
  }

  /** For the catalog to call on the very definition that a change would replace. */
  readonly checkChange = (current: Definition): void => {
    const revision = revisionOf(current);
    this.checkMatch(revision);
    if (namesRevision(this.noneMatch, revision)) throw preconditionFailed("If-None-Match matches what is stored.");
  };

  checkMatch(revision: string | null): void {
    if (this.match === null || namesRevision(this.match, revision)) return;
    throw preconditionFailed("If-Match does not hold the current ETag. Read it again, and repeat the request.");
  }

  isKnownToClient(tag: string | null): boolean {
    return this.noneMatch.some((known) => known === "*" || known === tag);
  }

  /** With `If-None-Match: *`, a name that is taken is a failed precondition and not a conflict. */
  restate(refusal: RefusalError): RefusalError {
    const isAskedFor = refusal.kind === "entityExists" && this.noneMatch.includes("*");
    return isAskedFor ? preconditionFailed(`If-None-Match is '*'. ${refusal.message}`) : refusal;
  }
}
