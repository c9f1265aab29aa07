import { asText, int, stringMap, symbol } from "../../../amqp/codec/values.ts";
import type { Catalog } from "../../../catalog/index.ts";
import { ADMINISTRATION_COST } from "../../../entity-client/index.ts";
import { RefusalError } from "../../../model/errors.ts";
import { LIMITS } from "../../../model/limits.ts";
import { excerpt } from "../../../model/names.ts";
import type { Address } from "../../../model/paths.ts";
import type { ClientContext } from "../context.ts";
import type { Reply, Request, RequestNode } from "../request-reply.ts";
import { audited } from "./audit.ts";
import { BRIDGING_OPERATIONS } from "./bridging.ts";
import { type Answer, Members, type Operation } from "./call.ts";
import { MESSAGE_OPERATIONS } from "./messages.ts";
import { RULE_OPERATIONS } from "./rules.ts";
import { SESSION_OPERATIONS } from "./sessions.ts";

const OPERATIONS = new Map<string, Operation>([
  ...Object.entries({ ...MESSAGE_OPERATIONS, ...SESSION_OPERATIONS, ...RULE_OPERATIONS }).map(
    ([name, operation]) => [`com.microsoft:${name}`, operation] as const,
  ),
  ...Object.entries(BRIDGING_OPERATIONS),
]);

/** The `$management` node of one entity. Rights and the entity itself are looked up for each request. */
export class ManagementNode implements RequestNode {
  readonly key: string;
  readonly maxRequestBytes = LIMITS.messageBytes + LIMITS.headerBytes;

  constructor(
    private readonly client: ClientContext,
    private readonly address: Address,
  ) {
    this.key = address.path;
  }

  async answer(request: Request): Promise<Reply> {
    const name = asText(request.properties.get("operation")) ?? "";
    try {
      const operation = OPERATIONS.get(name);
      if (operation === undefined)
        throw new RefusalError("notImplemented", `There is no operation '${excerpt(name)}'.`);
      const answer = await audited(this.client, this.address, operation, request, (catalog) =>
        this.run(name, operation, request, catalog),
      );
      const [status, description] = answer === null ? [204, "No Content"] : [200, "OK"];
      return { properties: { statusCode: int(status), statusDescription: description }, body: stringMap(answer ?? {}) };
    } catch (error) {
      const { status, description, condition } = this.client.transactions.explain(name, this.key, error);
      const properties = { statusCode: int(status), statusDescription: description, errorCondition: symbol(condition) };
      return { properties, body: stringMap({}) };
    }
  }

  private async run(
    name: string,
    operation: Operation,
    { properties, body, transactionId, sizeBytes }: Request,
    catalog: Catalog,
  ): Promise<Answer> {
    const { client, address } = this;
    const { entities, newMessageId } = client.front;
    const namespace = client.access.require(address, operation.right);
    const members = new Members(body);
    members.allowOnly([...operation.members, "session-id"]);
    if (transactionId !== null && operation.refusesTransactions) {
      throw new RefusalError("notAllowed", `The operation '${name}' cannot be part of a transaction.`);
    }
    if (operation.isAdministration) entities.throttleOf(namespace)?.spend(ADMINISTRATION_COST);
    const linkName = asText(properties.get("associated-link-name"));
    return operation.run({
      client,
      rules: catalog.rules,
      newMessageId,
      namespace,
      address,
      source: entities.source(await entities.resolve(namespace, address)),
      body: members,
      session: (sessionId) => client.heldSessions.find(address.path, linkName, sessionId),
      transaction: () => transactionId && client.transactions.join(transactionId, namespace, sizeBytes),
    });
  }
}
