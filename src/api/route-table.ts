/** Every route of the operations API. It imports nothing, so that a browser can load it. */

export interface ApiEndpoint {
  readonly method: "GET" | "PUT" | "PATCH" | "POST" | "DELETE";
  readonly path: string;
  /**
   * A right is needed on what the parameter `path` names, or without one on the whole namespace. "unit" is the
   * default namespace's root key. Manage includes View. "peek" is View or Listen. "viewSome" is View on any part of
   * the namespace, and the handler leaves out what `mayView` refuses.
   */
  readonly needs: "nothing" | "Send" | "Listen" | "Manage" | "View" | "viewSome" | "peek" | "anyRight" | "unit";
  readonly summary: string;
}

function route(method: ApiEndpoint["method"], path: string, needs: ApiEndpoint["needs"], summary: string): ApiEndpoint {
  return { method, path, needs, summary };
}

const ENTITY = "/$api/entities/{path}";
const KEPT = `${ENTITY}/message-history`;

export const ROUTES = {
  getServer: route("GET", "/$api", "nothing", "The server's version, and whether this caller needs a token"),
  getOpenApi: route("GET", "/$api/openapi.json", "nothing", "This description"),
  getStatus: route("GET", "/$api/status", "unit", "Nodes, stores, containers and the latest moves"),
  forgetNode: route("DELETE", "/$api/status/lost-nodes/{id}", "unit", "Stop reporting a node that will not come back"),
  drainStore: route("POST", "/$api/stores/{store}/drain", "unit", "Begin to move a store's containers to the others"),
  removeStore: route("DELETE", "/$api/stores/{store}", "unit", "Forget a messaging store that has been drained"),
  rebalanceStores: route("POST", "/$api/store-moves", "unit", "Begin the moves that even out the messaging stores"),
  cancelStoreMoves: route("DELETE", "/$api/store-moves", "unit", "Call off every drain and move between stores"),
  acceptContainerLoss: route("DELETE", "/$api/copy-faults/{container}", "unit", "Give up what a restore left behind"),

  getOwnNamespace: route("GET", "/$api/namespace", "viewSome", "The namespace that the token is for, and its rights"),
  listNamespaces: route("GET", "/$api/namespaces", "unit", "Every namespace"),
  getNamespace: route("GET", "/$api/namespaces/{name}", "unit", "A namespace and its connection string"),
  createNamespace: route("PUT", "/$api/namespaces/{name}", "unit", "Create a namespace with a root key of its own"),
  updateNamespace: route("PATCH", "/$api/namespaces/{name}", "unit", "Change a namespace's quotas"),
  deleteNamespace: route("DELETE", "/$api/namespaces/{name}", "unit", "Delete a namespace and all that it holds"),
  exportConfig: route("GET", "/$api/config", "viewSome", "The namespace's entities as a config file"),
  importConfig: route("POST", "/$api/config", "Manage", "Create or update the entities of a config file"),
  checkConfig: route("POST", "/$api/config/check", "Manage", "What importing a config file would do, or its fault"),

  listEntities: route("GET", "/$api/entities", "viewSome", "Entities with their counts, sorted and filtered by any"),
  getOverview: route("GET", "/$api/overview", "viewSome", "The namespace's totals, and what needs attention"),
  getHistory: route("GET", `${ENTITY}/history`, "View", "Its backlog and rates through up to a day"),
  getFlow: route("GET", "/$api/flow", "viewSome", "Subscriptions, forwards and clients as a graph, with rates"),
  getEntity: route("GET", ENTITY, "View", "A queue, topic, subscription or relay, with counts"),
  createEntity: route("PUT", ENTITY, "Manage", "Create a queue, topic, subscription or relay"),
  updateEntity: route("PATCH", ENTITY, "Manage", "Change the settings given, and keep the others"),
  deleteEntity: route("DELETE", ENTITY, "Manage", "Delete an entity and its messages"),
  listSubscriptions: route("GET", `${ENTITY}/subscriptions`, "View", "A topic's subscriptions, with counts"),
  listListeners: route("GET", `${ENTITY}/listeners`, "View", "A relay's listeners on all gateways"),
  listForwarders: route("GET", `${ENTITY}/forwarders`, "View", "The queues and subscriptions that forward to it"),

  listRules: route("GET", `${ENTITY}/rules`, "View", "A subscription's rules"),
  putRule: route("PUT", `${ENTITY}/rules/{name}`, "Manage", "Create or replace a rule"),
  deleteRule: route("DELETE", `${ENTITY}/rules/{name}`, "Manage", "Delete a rule"),
  testRule: route("POST", "/$api/rule-test", "viewSome", "Why a rule would or would not select a message"),
  testRouting: route("POST", `${ENTITY}/rule-test`, "View", "The same for a topic's or subscription's own rules"),

  listKeys: route("GET", "/$api/keys", "Manage", "The keys of the namespace or of an entity, with connection strings"),
  putKey: route("PUT", "/$api/keys/{name}", "Manage", "Create a key, or change its rights"),
  rotateKey: route("POST", "/$api/keys/{name}/rotate", "Manage", "Replace the primary secret, the secondary or both"),
  deleteKey: route("DELETE", "/$api/keys/{name}", "Manage", "Delete a key, which ends the links that it opened"),

  send: route("POST", `${ENTITY}/messages`, "Send", "Send messages, all or none, and say which were dropped"),
  browse: route("GET", `${ENTITY}/messages`, "peek", "A page of messages in order of sequence number"),
  getMessage: route("GET", `${ENTITY}/messages/{sequenceNumber}`, "peek", "One message with its whole body"),
  tail: route("GET", `${ENTITY}/tail`, "peek", "Be sent each message as it arrives, without locking it"),
  receive: route("POST", `${ENTITY}/receive`, "Listen", "Lock messages as a receiver does"),
  settle: route("POST", `${ENTITY}/settle`, "Listen", "Complete or release what was received"),

  search: route("POST", `${ENTITY}/search`, "peek", "Find messages in the whole entity"),
  countMessages: route("POST", `${ENTITY}/count`, "peek", "Count the selected messages"),
  exportMessages: route("POST", `${ENTITY}/export`, "peek", "Copy messages out in a form that loses nothing"),
  importMessages: route("POST", `${ENTITY}/import`, "Send", "Check a JSON Lines file, then send its messages"),
  purge: route("POST", `${ENTITY}/purge`, "Manage", "Delete the selected messages"),
  deadLetter: route("POST", `${ENTITY}/dead-letter`, "Manage", "Move the selected messages to the dead-letter queue"),
  deliverNow: route("POST", `${ENTITY}/deliver-now`, "Manage", "Activate scheduled, deferred or retrying messages"),
  groupDeadLetters: route("GET", `${ENTITY}/dead-letter-reasons`, "peek", "Count dead letters by their reason"),
  resubmit: route("POST", `${ENTITY}/resubmit`, "Manage", "Move dead letters back to their queue or subscription"),
  resubmitEdited: route("POST", `${ENTITY}/resubmit/{sequenceNumber}`, "Manage", "Edit a dead letter and move it back"),
  stopOperation: route("DELETE", "/$api/operations/{id}", "anyRight", "Stop a long operation that this key began"),

  trace: route("GET", "/$api/trace", "viewSome", "What happened to the messages with an id, in every entity"),
  getMessageHistory: route("GET", KEPT, "peek", "How long and how much history a queue or topic keeps"),
  searchHistory: route("POST", `${KEPT}/search`, "peek", "Find finished messages of a queue or subscription"),
  countHistory: route("POST", `${KEPT}/count`, "peek", "Count the selected finished messages"),
  replay: route("POST", `${KEPT}/replay`, "Manage", "Send the selected finished messages again, as new ones"),
  eraseHistory: route("POST", `${KEPT}/erase`, "Manage", "Remove a message from the history for good"),

  listSessions: route("GET", `${ENTITY}/sessions`, "peek", "Sessions in order of id, and who holds each"),
  getSessionState: route("GET", `${ENTITY}/session-state`, "peek", "A session's state, without locking it"),
  setSessionState: route("PUT", `${ENTITY}/session-state`, "Manage", "Set or clear the state of a free session"),
  releaseSession: route("POST", `${ENTITY}/release-session`, "Manage", "Take a session from its holder, and mend it"),

  listConnections: route("GET", "/$api/connections", "viewSome", "The namespace's AMQP connections on all gateways"),
  dropConnection: route("DELETE", "/$api/connections/{id}", "Manage", "Cut one connection"),

  listAudit: route("GET", "/$api/audit", "Manage", "Who changed, exported or was shown what in the namespace"),
  listUnitAudit: route("GET", "/$api/unit-audit", "unit", "The same for every namespace, deleted ones too"),

  createThrowawayNamespace: route("POST", "/$dev/namespaces", "unit", "Create a namespace with a random name"),
  deleteThrowawayNamespace: route("DELETE", "/$dev/namespaces/{name}", "unit", "Delete such a namespace"),
  getNamespaceClock: route("GET", "/$dev/namespaces/{name}/clock", "unit", "The time in one namespace"),
  advanceNamespaceClock: route("POST", "/$dev/namespaces/{name}/clock", "unit", "Move it forward, and no other's"),
  injectFault: route("POST", "/$dev/faults", "Manage", "Make the namespace misbehave, on every gateway"),
  clearFaults: route("DELETE", "/$dev/faults", "Manage", "End the namespace's faults"),
} as const;

export type Operation = keyof typeof ROUTES;

export const JSON_LINES = "application/x-ndjson";

/** A client names its long operation in this header, so that it can ask for it to stop. */
export const OPERATION_ID = "busway-operation-id";

/** As `ifRevision`, it lets a write create and never replace. */
export const NO_REVISION = "none";

export const PATH_PARAMETER = /\{(\w+)\}/g;

/** Such a route exists only in development mode. */
export function isForDevelopment({ path }: ApiEndpoint): boolean {
  return path.startsWith("/$dev/");
}
