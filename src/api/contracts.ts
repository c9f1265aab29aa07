/** What each route takes and gives. Requests are checked, and the OpenAPI description is made, from these alone. */

import { z } from "zod";
import { LIMITS } from "../model/limits.ts";
import { NO_REVISION, type Operation } from "./route-table.ts";
import { access, signIn } from "./schemas/access.ts";
import { AUDIT_CONTRACTS } from "./schemas/audit.ts";
import { imported, importPlan, pruning } from "./schemas/config.ts";
import { connectionFilter, connections } from "./schemas/connections.ts";
import * as entities from "./schemas/entities.ts";
import * as lists from "./schemas/entity-lists.ts";
import { flowGroup } from "./schemas/flow.ts";
import { forwarders } from "./schemas/forwarders.ts";
import * as history from "./schemas/history.ts";
import * as messages from "./schemas/messages.ts";
import * as outcomes from "./schemas/outcomes.ts";
import { choice, duration, flag, number, type Spelled, text, time } from "./schemas/scalars.ts";
import { release, released } from "./schemas/sessions.ts";
import { anySettings } from "./schemas/settings.ts";
import { tailEvent } from "./schemas/tail.ts";
import { TEST_CONTRACTS } from "./schemas/test-controls.ts";
import * as unit from "./schemas/unit.ts";

export interface Contract {
  /** Those that the route's path does not name are in the query. */
  readonly parameters?: z.ZodObject;
  /** JSON, or a file as it was saved. */
  readonly body?: z.ZodType | "file";
  /** JSON, or a file to save. With neither this nor `events`, the answer is 204. */
  readonly reply?: z.ZodType | "file";
  /** One line of a long operation's answer. */
  readonly events?: z.ZodType;
  /** A client that accepts JSON Lines is told of progress, and gets the reply in the last line. */
  readonly countsSteps?: true;
  /** It reports progress, but is past undoing or stopping by then. */
  readonly cannotStop?: true;
}

function whole(least: number, most: number, usual: number): z.ZodDefault<Spelled<z.ZodNumber>> {
  return number(z.int().min(least).max(most)).default(usual);
}

function listOf<Item extends z.ZodType>(item: Item): z.ZodObject<{ items: z.ZodReadonly<z.ZodArray<Item>> }> {
  return z.object({ items: z.array(item).readonly() });
}

const path = z
  .string()
  .min(1)
  .describe("Such as orders, events/Subscriptions/audit or orders/$DeadLetterQueue. In a URL's path, a slash is %2F");
const at = z.strictObject({ path });
const named = z.strictObject({ name: z.string() });
const page = { skip: whole(0, 10_000_000, 0), top: whole(1, 1000, 100) };
const searchablePage = {
  ...page,
  ...lists.comparing,
  contains: z.string().optional().describe("Part of the name, in any case"),
};
const total = { total: z.int().describe("On all pages") };
const more = { more: z.boolean().describe("Whether another page follows") };
const keyHolder = z.strictObject({ path: path.optional().describe("An entity. Without it, the namespace") });
const conditional = {
  ifRevision: z
    .string()
    .min(1)
    .optional()
    .describe(`Refuse with 412 unless this is the revision that is stored. '${NO_REVISION}' means that nothing is`),
};
const keyAt = keyHolder.extend({ ...named.shape, ...conditional });
const ruleAt = at.extend({ ...named.shape, ...conditional });
const messageAt = at.extend({ sequenceNumber: messages.sequenceNumber });
const sessionAt = at.extend({ sessionId: z.string() });
const maxBodyBytes = whole(0, LIMITS.messageBytes, 65_536).describe("Longer bodies are cut");
const tallies = z.union([messages.progress, messages.done]);
const findings = z.union([messages.found, messages.progress, messages.done]);
const change = { parameters: at, body: messages.selection, events: tallies };

const finishedIn = at.extend({
  sinceMs: time(z.int().min(0)).optional().describe("Only those that finished at this time or later"),
  untilMs: time(z.int().min(0)).optional().describe("Only those that finished before this time"),
});
const tracedId = z.string().min(1).max(4096).optional();

export const CONTRACTS = {
  getServer: {
    reply: z.object({
      version: z.string(),
      open: z.boolean().describe("This caller needs no token, because the server is in development mode"),
      signIn: signIn.optional(),
      nowMs: z.number().describe("By the clock of messages and locks, which development mode can advance"),
    }),
  },
  getOpenApi: { reply: z.record(z.string(), z.unknown()) },
  getStatus: { reply: unit.status },
  forgetNode: { parameters: z.strictObject({ id: z.string() }) },
  drainStore: { parameters: unit.storeName, reply: unit.storeMoves },
  removeStore: { parameters: unit.storeName },
  rebalanceStores: { reply: unit.storeMoves },
  cancelStoreMoves: { reply: unit.storeMoves },
  acceptContainerLoss: { parameters: unit.containerNumber },

  getOwnNamespace: {
    reply: unit.namespace.extend({ access, unitRoot: z.boolean().describe("The token opens the unit too") }),
  },
  listNamespaces: { reply: listOf(unit.namespace) },
  getNamespace: { parameters: named, reply: unit.openedNamespace },
  createNamespace: { parameters: named, body: unit.newNamespace, reply: unit.openedNamespace },
  updateNamespace: { parameters: named, body: unit.quotas.partial(), reply: unit.namespace },
  deleteNamespace: { parameters: named, countsSteps: true, cannotStop: true },
  exportConfig: {
    parameters: z.strictObject({ keys: choice(["omit", "include"]).default("omit") }),
    reply: "file",
    countsSteps: true,
  },
  importConfig: {
    parameters: z.strictObject({
      ...pruning,
      ifRevision: z.string().min(1).optional().describe("Refuse with 412 unless a check would still give this"),
    }),
    body: "file",
    reply: imported,
    countsSteps: true,
  },
  checkConfig: { parameters: z.strictObject(pruning), body: "file", reply: importPlan },

  listEntities: {
    parameters: z.strictObject({
      kind: choice(["queue", "topic", "relay", "subscription"]).optional(),
      subscriptions: flag.optional().describe("Lists the subscriptions of all topics too"),
      ...searchablePage,
    }),
    reply: listOf(entities.entity).extend({ ...total, ...lists.warnings }),
  },
  getOverview: { reply: lists.overview },
  getHistory: { parameters: at.extend({ spanMs: lists.historySpan }), reply: lists.history },
  getFlow: {
    parameters: z.strictObject({
      focus: path.optional().describe("Only where this entity's messages come from and go"),
      contains: z.string().optional().describe("Part of a path. Such entities are the last to be left out"),
      skip: page.skip,
      top: whole(1, 100, 20),
    }),
    reply: listOf(flowGroup).extend({ ...total, ...lists.warnings }),
  },
  getEntity: { parameters: at, reply: entities.entity },
  createEntity: { parameters: at, body: entities.newEntity, reply: entities.entity },
  updateEntity: {
    parameters: at.extend(conditional),
    body: z.strictObject({ settings: anySettings }),
    reply: entities.entity,
  },
  deleteEntity: { parameters: at.extend(conditional) },
  listSubscriptions: {
    parameters: at.extend(searchablePage),
    reply: listOf(entities.subscription).extend({ ...total, ...lists.warnings }),
  },
  listForwarders: { parameters: at, reply: forwarders },
  listListeners: { parameters: at, reply: listOf(entities.listener) },

  listRules: { parameters: at.extend(page), reply: listOf(entities.rule).extend(more) },
  putRule: { parameters: ruleAt, body: entities.ruleBody, reply: entities.rule },
  deleteRule: { parameters: ruleAt },
  testRule: {
    body: z.strictObject({ rule: entities.ruleBody, message: messages.message }),
    reply: entities.explanation,
  },
  testRouting: {
    parameters: at,
    body: z.strictObject({ message: messages.message }),
    reply: listOf(
      z.object({ subscription: z.string(), rule: entities.rule, explanation: entities.explanation }),
    ).extend({
      truncated: z.boolean().describe("There are more rules than the 2,000 shown"),
    }),
  },

  listKeys: { parameters: keyHolder, reply: listOf(entities.key) },
  putKey: {
    parameters: keyAt,
    body: z.strictObject({
      rights: entities.rights.describe("Manage includes the others"),
      primaryKey: z.string().optional().describe("Without it, the secret is kept, or made if the key is new"),
      secondaryKey: z.string().optional(),
    }),
    reply: entities.key,
  },
  rotateKey: {
    parameters: keyAt,
    body: z.strictObject({ secret: choice(["primary", "secondary", "both"]) }),
    reply: entities.key,
  },
  deleteKey: { parameters: keyAt },

  send: {
    parameters: at,
    body: z.strictObject({ messages: z.array(messages.message).min(1).max(4500) }),
    reply: outcomes.sendOutcome.extend({ messageIds: z.array(z.string()) }),
  },
  browse: {
    parameters: at.extend({
      from: messages.sequenceNumber.default("0"),
      count: whole(1, LIMITS.messagesPerPeek, 50),
      state: messages.messageState.optional(),
      sessionId: z.string().optional(),
      maxBodyBytes,
    }),
    reply: listOf(messages.storedMessage).extend({
      next: messages.sequenceNumber.nullable().describe("The next page's from, or null at the end"),
    }),
  },
  getMessage: {
    parameters: messageAt.extend({ exact: flag.default(false).describe("As in an export, with amqp") }),
    reply: messages.storedMessage,
  },
  tail: {
    parameters: at.extend({
      last: whole(0, 1_000_000, 0).describe("Start so many sequence numbers before the end of each partition"),
      maxBodyBytes,
    }),
    events: tailEvent,
  },
  receive: {
    parameters: at,
    body: z.strictObject({
      count: whole(1, LIMITS.messagesPerPeek, 1),
      waitMs: duration(z.int().min(0).max(60_000)).default(0).describe("How long to wait for the first"),
      sessionId: text.optional().describe("Without it, an entity with sessions gives the next free one"),
    }),
    reply: listOf(messages.storedMessage).extend({
      receipt: z.string().nullable().describe("Stands for the locks. Null if there were no messages"),
    }),
  },
  settle: { parameters: at, body: z.strictObject({ receipt: z.string(), outcome: choice(["complete", "release"]) }) },

  search: {
    parameters: at.extend({ limit: whole(1, 1_000_000_000, 100), maxBodyBytes }),
    body: messages.selection,
    events: findings,
  },
  exportMessages: { parameters: at, body: messages.selection, events: findings },
  countMessages: change,
  importMessages: {
    parameters: at.extend({
      ids: choice(["keep", "new"]).default("keep").describe("With new ids, no message is dropped as a duplicate"),
      duplicates: choice(["count", "list"]).default("count").describe("Whether each gets a line of the answer"),
    }),
    body: "file",
    events: z.union([outcomes.duplicate, outcomes.importProgress, outcomes.importDone]),
  },
  purge: change,
  deadLetter: {
    ...change,
    parameters: at.extend({
      deadLetterReason: z.string().max(4096).default("DeadLetteredByOperator"),
      deadLetterDescription: z.string().max(4096).optional(),
    }),
  },
  deliverNow: change,
  groupDeadLetters: { parameters: at, events: z.union([messages.reasonGroup, messages.progress, messages.done]) },
  resubmit: change,
  resubmitEdited: { parameters: messageAt, body: z.strictObject({ message: messages.message }) },
  stopOperation: {
    parameters: z.strictObject({
      id: z.string().describe("What the operation's request had in the header Busway-Operation-Id"),
      path: path.optional().describe("The operation's own, for a token that opens only that"),
    }),
  },

  trace: {
    parameters: z.strictObject({
      messageId: tracedId,
      correlationId: tracedId,
      id: tracedId.describe("Either of them. Give one of these three"),
      path: path.optional().describe("Look only in this queue or topic"),
      limit: whole(1, 10_000, 1000),
    }),
    reply: history.trace,
  },
  getMessageHistory: { parameters: at, reply: history.summary },
  searchHistory: {
    parameters: finishedIn.extend({ limit: whole(1, 1_000_000_000, 100), maxBodyBytes }),
    body: messages.selection,
    events: z.union([history.foundKept, messages.progress, messages.done]),
  },
  countHistory: { ...change, parameters: finishedIn },
  replay: { ...change, parameters: finishedIn },
  eraseHistory: {
    parameters: at,
    body: z.strictObject({ messageId: text.pipe(z.string().min(1)) }),
    reply: history.erasure,
  },

  listSessions: { parameters: at.extend(page), reply: listOf(messages.session).extend(more) },
  getSessionState: { parameters: sessionAt, reply: messages.sessionState },
  setSessionState: { parameters: sessionAt, body: messages.sessionState },
  releaseSession: { parameters: sessionAt, body: release, reply: released },

  listConnections: { parameters: connectionFilter, reply: connections },
  dropConnection: { parameters: z.strictObject({ id: z.string() }) },

  ...AUDIT_CONTRACTS,
  ...TEST_CONTRACTS,
} as const satisfies Record<Operation, Contract>;
