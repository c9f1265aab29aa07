/** What the handlers of every resource share. */

import type { AuditTrail } from "../../audit/trail.ts";
import type { Authenticator } from "../../auth/authenticator.ts";
import { allows, type Grant, missingRight } from "../../auth/grants.ts";
import type { Runtime } from "../../base/runtime.ts";
import type { Catalog } from "../../catalog/index.ts";
import type { EntityClient } from "../../entity-client/index.ts";
import type { RelayDefinition } from "../../model/definitions.ts";
import { type RefusalCounter, RefusalError } from "../../model/errors.ts";
import { type HttpExchange, readBody } from "../../model/fronts.ts";
import { entityResource, normalizePath } from "../../model/paths.ts";
import type { ReceiveSettings } from "../../model/setting-table.ts";
import { MAX_BODY_BYTES, parseXml, type XmlElement } from "../../text/xml-reader.ts";
import { checkSameNamespace } from "../forwarding-target.ts";
import type { Parameters } from "../query-parameters.ts";
import { descriptionIn, type Entry, type Feed } from "./atom.ts";
import type { Preconditions } from "./preconditions.ts";

export interface AdminOptions {
  readonly audit: AuditTrail;
  readonly catalog: Catalog;
  readonly authenticator: Authenticator;
  readonly entities: EntityClient;
  readonly runtime: Runtime;
  readonly countRefusal?: RefusalCounter;
  listenerCount(relay: RelayDefinition): Promise<number>;
}

/** A request that has been authorized. */
export interface Call extends AdminOptions, HttpExchange {
  readonly grant: Grant;
  readonly parameters: Parameters;
  readonly preconditions: Preconditions;
}

export type Answer = { readonly entry: Entry } | { readonly feed: Omit<Feed, "updatedAtMs"> } | null;

/** How Azure says that there is no such queue or topic. The Go SDK looks for this very title. */
export const NO_SUCH_ENTITY: Answer = {
  feed: { title: "Publicly Listed Services", path: "", entries: [], next: null },
};

export async function readDescription({ request }: Call, ...names: string[]): Promise<XmlElement> {
  const body = await readBody(request, MAX_BODY_BYTES);
  // Loaded late, because it is large and many servers are never sent a description.
  const { decodeText } = await import("../../text/decode-text.ts");
  return descriptionIn(parseXml([...decodeText(body)].join("")), names);
}

/** For an answer that is worth giving without counts: a list, or the result of a change that has been made. */
export function unlessRefused<T>(query: Promise<T>): Promise<T | null> {
  return query.catch((error: unknown) => {
    if (error instanceof RefusalError) return null;
    throw error;
  });
}

const FORWARDING_HEADERS = [
  ["forwardTo", "servicebussupplementaryauthorization"],
  ["forwardDeadLettersTo", "servicebusdlqsupplementaryauthorization"],
] as const;

/** Forwarding needs Manage on the target too, by the request's own token or by one in a header of its own. */
export async function authorizeForwarding(call: Call, asked: Partial<ReceiveSettings>): Promise<void> {
  for (const [setting, header] of FORWARDING_HEADERS) {
    checkSameNamespace(call, { name: call.grant.namespace, id: call.grant.namespaceId }, setting, asked[setting] ?? "");
    const name = normalizePath(asked[setting] ?? "");
    const target = entityResource(name);
    if (name === "" || allows(call.grant, target, "Manage")) continue;
    const token = call.request.headers[header];
    if (typeof token !== "string") throw missingRight(target, "Manage");
    const grant = await call.authenticator.authorize(token, call.context, target, "Manage");
    if (grant.namespaceId !== call.grant.namespaceId) throw missingRight(target, "Manage");
  }
}
