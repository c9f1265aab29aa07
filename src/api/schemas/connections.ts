import { z } from "zod";

const link = z.object({
  role: z.enum(["sender", "receiver"]),
  address: z.string(),
  name: z.string().nullable(),
  identifier: z.string().nullable().describe("What the program calls this sender or receiver"),
  sessionId: z.string().nullable().describe("The session that it holds"),
  isWaiting: z.boolean().describe("It is not open yet, as while it waits for a free session"),
});

export const connection = z
  .object({
    id: z.string(),
    node: z.string(),
    remoteAddress: z.string(),
    remotePort: z.int(),
    secure: z.boolean(),
    client: z.string().describe("The client library and its version"),
    containerId: z.string().nullable().describe("What the client calls this connection"),
    userAgent: z.string().nullable(),
    keys: z.array(z.string()).readonly().describe("The names of the keys that signed its tokens, or JWTs' subjects"),
    openedAtMs: z.number(),
    links: z.array(link).readonly(),
  })
  .meta({ id: "Connection" });

export const connectionFilter = z.strictObject({
  id: z.string().optional(),
  contains: z.string().optional().describe("Part of anything that is shown of it or of its links, in any case"),
  entity: z.string().min(1).optional().describe("It has a link to this entity, or to something under it"),
  sessionId: z.string().optional().describe("It holds this session; with entity, that entity's"),
  key: z.string().optional().describe("It has a token of this key"),
});

export const connections = z.object({
  items: z.array(connection).readonly(),
  silentNodes: z.array(z.string()).describe("Gateways that did not answer"),
  outdatedNodes: z
    .array(z.string())
    .describe("Gateways of version 1. They tell no identifiers, user agents, keys, link names or sessions"),
});
