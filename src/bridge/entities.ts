/** What the two servers have, read through Azure's administration API, and which entity goes to which. */

import { readSettings } from "../api/atom/read-settings.ts";
import { readRule } from "../api/atom/rule-xml.ts";
import { nameKey } from "../model/definitions.ts";
import { FOREVER_MS, LIMITS } from "../model/limits.ts";
import { normalizePath, parseAddress, subscriptionPath } from "../model/paths.ts";
import type { AnySettings } from "../model/setting-table.ts";
import type { XmlElement } from "../text/xml-reader.ts";

interface Entry {
  readonly name: string;
  readonly description: XmlElement;
}

export interface Administration {
  list(path: string): Promise<Entry[]>;
  find(path: string): Promise<Entry | null>;
  update(path: string, description: XmlElement, changes: Readonly<Record<string, string>>): Promise<void>;
}

export interface Entity {
  readonly kind: "queue" | "topic" | "subscription";
  readonly path: string;
  readonly settings: Partial<AnySettings>;
  /** Tells it from an earlier entity of its name, and from one on another server. */
  readonly identity: string;
  /** The topic of a subscription. */
  readonly topic: Entity | null;
  readonly lockDurationMs: number;
  /** The longest that a message lives in it. */
  readonly timeToLiveMs: number;
  /** Of all kinds. */
  readonly messageCount: number;
  readonly scheduledCount: number;
  readonly hasTransferDeadLetters: boolean;
}

export interface Route {
  readonly from: Entity;
  readonly toPath: string;
  /** Null if the target has nothing there. */
  readonly to: Entity | null;
  /** Of the queues and topics whose messages the source forwards to it, by any number of steps. */
  readonly forwarders: readonly Pick<Route, "from" | "to">[];
}

/** A path at the source, and the one at the target. */
export type Choice = readonly [from: string, to: string];

const KINDS: Readonly<Record<string, Entity["kind"]>> = { QueueDescription: "queue", TopicDescription: "topic" };

/** `ENTITY`, or `ENTITY=OTHER_NAME`. */
export function parseChoice(text: string): Choice {
  const [from = "", to = from, ...rest] = text.split("=");
  const pathOf = (written: string): string => {
    const { entity, subscription, subQueue, management } = parseAddress(written);
    if (entity === "" || subQueue !== "main" || management || rest.length > 0)
      throw new Error(`'${text}' must name a queue, a topic or a subscription. Dead letters go with their entity.`);
    return subscription === null ? entity : subscriptionPath(entity, subscription);
  };
  return [pathOf(from), pathOf(to)];
}

/** With no choices, all that the source has. A topic brings its subscriptions. */
export async function findRoutes(
  source: Administration,
  target: Administration,
  choices: readonly Choice[],
): Promise<Route[]> {
  const [here, there] = await Promise.all([
    readEntities(
      source,
      choices.map(([from]) => from),
    ),
    readEntities(
      target,
      choices.map(([, to]) => to),
    ),
  ]);
  const routes = new Map<Entity, Omit<Route, "forwarders">>();
  const add = (from: Entity, toPath: string): void => {
    const earlier = routes.get(from)?.toPath ?? toPath;
    if (nameKey(earlier) !== nameKey(toPath))
      throw new Error(`'${from.path}' cannot go to both '${earlier}' and '${toPath}'.`);
    routes.set(from, { from, toPath, to: there.get(nameKey(toPath)) ?? null });
  };
  if (choices.length === 0) for (const from of here.values()) add(from, from.path);
  for (const [fromPath, toPath] of choices) {
    const from = here.get(nameKey(fromPath));
    if (from === undefined) throw new Error(`The source has no queue, topic or subscription '${fromPath}'.`);
    add(from, toPath);
    for (const each of here.values()) if (each.topic === from) add(each, toPath + each.path.slice(from.path.length));
  }
  const feeders = feedersOf([...here.values()]);
  return [...routes.values()].map((route) => {
    const start = route.from.topic ?? route.from;
    const upstream = new Set([start]);
    // A set's loop goes on to what is added meanwhile.
    for (const { path } of upstream) for (const each of feeders.get(nameKey(path)) ?? []) upstream.add(each);
    upstream.delete(start);
    return { ...route, forwarders: [...upstream].flatMap((each) => routes.get(each) ?? []) };
  });
}

/** By path in lower case, the queues that forward to it and the topics whose subscriptions do. */
function feedersOf(entities: readonly Entity[]): Map<string, Entity[]> {
  const feeders = new Map<string, Entity[]>();
  for (const entity of entities) {
    if (!entity.settings.forwardTo) continue;
    const key = nameKey(normalizePath(entity.settings.forwardTo));
    feeders.set(key, [...(feeders.get(key) ?? []), entity.topic ?? entity]);
  }
  return feeders;
}

/** Whether all that is sent to its topic comes to this subscription, once and unchanged, and to no other. */
export async function isSoleTaker(target: Administration, { path, topic }: Entity): Promise<boolean> {
  if ((await target.list(`${topic?.path}/Subscriptions`)).length !== 1) return false;
  const rules = (await target.list(`${path}/Rules`)).map(({ name, description }) => readRule(description, name));
  return rules.every(({ action }) => action === null) && rules.some(({ filter }) => filter.kind === "true");
}

/** One server may hold both ends, but an entity that is fed must not also be emptied. */
export async function refuseCircles(
  source: Administration,
  target: Administration,
  routes: readonly Route[],
): Promise<void> {
  const sources = new Set(routes.map(({ from }) => from.identity));
  const circle = routes.find(({ to }) => to !== null && sources.has(to.identity));
  if (circle === undefined) return;
  const [here, there] = await Promise.all([source.find("$namespaceinfo"), target.find("$namespaceinfo")]);
  if (here?.name === there?.name) throw new Error(`'${circle.toPath}' is both a source and a target.`);
}

/** By path in lower case: those that the paths belong to, or with no paths all. */
async function readEntities(server: Administration, paths: readonly string[]): Promise<Map<string, Entity>> {
  const entries =
    paths.length > 0 ? [] : [...(await server.list("$Resources/Queues")), ...(await server.list("$Resources/Topics"))];
  for (const name of new Set(paths.map((path) => nameKey(parseAddress(path).entity)))) {
    const entry = await server.find(name);
    if (entry !== null) entries.push(entry);
  }
  const entities: Entity[] = [];
  for (const { name, description } of entries) {
    const kind = KINDS[description.name];
    if (kind === undefined) continue;
    const entity = entityOf(kind, name, description, null);
    entities.push(entity);
    for (const each of kind === "topic" ? await server.list(`${name}/Subscriptions`) : [])
      entities.push(entityOf("subscription", subscriptionPath(name, each.name), each.description, entity));
  }
  return new Map(entities.map((entity) => [nameKey(entity.path), entity]));
}

function entityOf(kind: Entity["kind"], path: string, description: XmlElement, topic: Entity | null): Entity {
  const settings = readSettings(description);
  const count = (name: string): number => Number(description.child("CountDetails")?.word(`${name}MessageCount`) ?? 0);
  // What waits in a topic is not yet any subscription's, and the other way round.
  const queued = kind === "topic" ? 0 : count("Active") + count("DeadLetter");
  const scheduled = kind === "subscription" ? 0 : count("Scheduled");
  return {
    kind,
    path,
    settings,
    identity: `${nameKey(path)} ${description.word("CreatedAt")}`,
    topic,
    lockDurationMs: settings.lockDurationMs ?? LIMITS.longestLockMs,
    timeToLiveMs: Math.min(settings.defaultTimeToLiveMs ?? FOREVER_MS, topic?.timeToLiveMs ?? FOREVER_MS),
    messageCount: queued + scheduled + count("Transfer") + count("TransferDeadLetter"),
    scheduledCount: scheduled,
    hasTransferDeadLetters: count("TransferDeadLetter") > 0,
  };
}
