import type { AuditEntry } from "../audit/entry.ts";
import type { SignInFailure, SignInObserver } from "../auth/authenticator.ts";
import type { Grant } from "../auth/grants.ts";
import type { Attempt } from "../model/audit.ts";
import type { HttpExchange } from "../model/fronts.ts";

/** Whoever manages an entity can give it a key of any name, so such a key is named with its entity. */
export function identityOf(grant: Grant): Pick<Attempt, "actor" | "namespace"> {
  const actor = grant.entity === null ? grant.principal : `${grant.entity}/${grant.principal}`;
  return { actor, namespace: { name: grant.namespace, id: grant.namespaceId } };
}

export function claimOf({ namespace, keyName }: SignInFailure): Pick<Attempt, "namespace" | "details"> {
  return { namespace, details: keyName === null ? {} : { claimedKey: keyName } };
}

/** Signing in with the result tells the entry who the caller is, even one who then lacks the right. */
export function observedBy(entry: AuditEntry, exchange: HttpExchange): HttpExchange {
  const observer: SignInObserver = {
    proved: (grant) => entry.note(identityOf(grant)),
    failed: (failure) => entry.note(claimOf(failure)),
  };
  const context = { ...exchange.context, observer };
  return { ...exchange, context };
}
