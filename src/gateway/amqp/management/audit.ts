import { asBigInt, asMembers, asText } from "../../../amqp/codec/values.ts";
import type { Catalog } from "../../../catalog/index.ts";
import { type Address, formatAddress } from "../../../model/paths.ts";
import { identityOf } from "../../audited-caller.ts";
import type { ClientContext } from "../context.ts";
import type { Request } from "../request-reply.ts";
import type { Answer, Operation } from "./call.ts";

/** Runs a management request, and records it if its operation asks for that. */
export async function audited(
  client: ClientContext,
  address: Address,
  { auditedAs: action, right, isAdministration }: Operation,
  { body }: Request,
  run: (catalog: Catalog) => Promise<Answer>,
): Promise<Answer> {
  const { audit, catalog } = client.front;
  if (action === undefined || audit === undefined) return run(catalog);
  const grant = client.access.actingGrant(address, right);
  const name = asText(asMembers(body).get("rule-name")) ?? null;
  const entry = audit.open({
    ...(grant === null ? { actor: null, namespace: null } : identityOf(grant)),
    address: client.remoteAddress,
    front: "amqp",
    action,
    target: formatAddress(address.entity, address),
    details: name === null ? {} : { name },
  });
  try {
    if (!isAdministration) {
      client.access.require(address, right);
      await entry.begin();
    }
    const answer = await run(catalog.recordedBy(entry));
    const changed = asBigInt(answer?.["message-count"]) ?? null;
    await entry.end("done", changed === null ? {} : { changed: Number(changed) });
    return answer;
  } catch (error) {
    await entry.fail(error);
    throw error;
  }
}
