import { z } from "zod";
import { choice, duration, number } from "./scalars.ts";

const reservedFor = z.string().nullable().describe("The premium namespace that has it to itself");
const role = z.enum(["all", "gateway", "broker"]);
const load = z.number().describe("Operations a second");

function list<Item extends z.ZodType>(item: Item): z.ZodReadonly<z.ZodArray<Item>> {
  return z.array(item).readonly();
}

export const steps = z
  .object({ type: z.literal("progress"), finished: z.int(), total: z.int().describe("It may grow on the way") })
  .meta({ id: "Steps", description: "How many entities have been dealt with" });

const storeMove = z
  .object({
    container: z.int(),
    from: z.string(),
    to: z.string(),
    copiedBytes: z.number().nullable().describe("Roughly. Null while it waits"),
    trouble: z.string().nullable().describe("Why the last attempt ended. It is tried again"),
  })
  .meta({ id: "StoreMove" });

export const storeMoves = z.object({ moves: list(storeMove) });
export const storeName = z.strictObject({ store: z.string() });
export const containerNumber = z.strictObject({ container: number(z.int().nonnegative()) });

export const status = z
  .object({
    nodes: list(
      z.object({
        id: z.string(),
        role,
        state: z.enum(["up", "draining", "unreachable"]),
        address: z.string().nullable(),
        startedAtMs: z.number(),
        format: z.int().describe("The latest stored format that it can read"),
        containers: z.int(),
        load,
        reservedFor,
      }),
    ),
    lostNodes: list(
      z.object({ id: z.string(), role, address: z.string().nullable(), lastHeardAtMs: z.number() }),
    ).describe("Nodes that fell silent in the last day without leaving, and have not come back"),
    detours: list(z.object({ from: z.string(), to: z.string(), via: z.string() }))
      .optional()
      .describe("Links that go through a third node, because their direct path has failed. Left out if there are none"),
    gatewayStore: z.enum(["up", "down"]),
    standbys: list(
      z.object({
        store: z.string().nullable().describe("Null for the gateway store"),
        state: z.enum(["standby", "primary", "down"]),
        lagMs: z.number().nullable().describe("The age of the last commit that a standby has replayed"),
      }),
    )
      .optional()
      .describe("Only from a node that waits for a promotion. Its other lists are empty"),
    stores: list(
      z.object({
        name: z.string(),
        state: z.enum(["up", "down", "unknown"]).describe("Unknown while no broker tries it"),
        containers: z.int(),
        load,
        reservedFor,
        draining: z.boolean(),
        oldCopies: z.int().describe("Of containers that have left it, and that are still to be deleted"),
      }),
    ),
    containers: list(
      z.object({
        id: z.int(),
        store: z.string(),
        owner: z.string().nullable().describe("A node's id, or null while nobody serves it"),
        epoch: z.int(),
        load,
        entities: z.int(),
        waitingMessages: z.int(),
        setAside: list(z.object({ namespace: z.string(), entity: z.string(), reason: z.string() })).describe(
          "Entities that are not served, because their data is damaged or their work keeps failing",
        ),
      }),
    ),
    moves: list(
      z.object({
        container: z.int(),
        epoch: z.int(),
        from: z.string(),
        to: z.string(),
        reason: z.enum(["failover", "drain", "load", "spread", "isolation", "store"]),
        atMs: z.number(),
        fromStore: z.string().optional(),
        toStore: z.string().optional(),
        pauseMs: z.number().optional().describe("How long a move between stores kept the container from serving"),
      }),
    ),
    storeMoves: list(storeMove).describe("The moves between stores that are planned or under way"),
    copyFaults: list(
      z.object({ container: z.int(), store: z.string(), kind: z.enum(["missing", "superseded"]) }),
    ).describe("After a store went back in time: containers that no store has, and earlier copies that are not served"),
  })
  .meta({ id: "Status" });

const premium = z
  .strictObject({ stores: list(z.string()), brokers: list(z.string()) })
  .describe("The messaging stores and brokers that the namespace has to itself");

const positive = number(z.int().positive());

export const quotas = z.strictObject({
  maxEntities: positive,
  maxConnections: positive,
  maxOperationsPerSecond: positive
    .nullable()
    .describe("Messages sent, received and peeked a second, over all gateways. Null for no limit"),
  maxSizeInMegabytes: positive.nullable().describe("The size of all its entities together. Null for no limit"),
});

export const newNamespace = quotas.partial().extend({ premium: premium.optional() });

export const namespace = z
  .object({
    name: z.string(),
    aliases: list(z.string()),
    premium: premium.nullable(),
    ...quotas.shape,
    createdAtMs: z.number(),
  })
  .meta({ id: "Namespace" });

export const openedNamespace = namespace.extend({
  connectionString: z.string().describe("With its root key, and for the address that this request was sent to"),
});

export const fault = z
  .strictObject({
    kind: choice(["serverBusy", "lockLost", "droppedConnection"]).describe(
      "Refuse sends; take the lock away at a settlement or renewal; or cut AMQP connections now",
    ),
    entity: z.string().optional().describe("A queue, topic or subscription. Without it, the whole namespace"),
    count: positive.optional().describe("How often it strikes on each gateway. 1 without durationMs"),
    durationMs: duration(z.int().positive()).optional(),
  })
  .meta({ id: "Fault" });

export const failure = z
  .object({
    error: z.object({
      code: z.string(),
      message: z.string(),
      setting: z
        .object({ name: z.string(), allowed: z.string().describe("Ends the sentence 'It must be …'") })
        .optional()
        .describe("The setting that was refused, if one was"),
    }),
  })
  .meta({ id: "Failure", description: "The body of a refusal, or the last line of an operation that failed midway" });
