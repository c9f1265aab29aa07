/** The entities and traffic of an imaginary shop, for pictures of the console. */

import { setTimeout as sleep } from "node:timers/promises";

const CUSTOMERS = ["Amara Okafor", "Jonas Lindqvist", "Mei Tanaka", "Luca Moretti", "Priya Nair", "Sofia Herrera"];
const REGIONS = ["eu", "us", "apac"];
const TICK_MS = 250;

const FAILURES = [
  ["total % 3 = 0", "InvalidAddress", "The postcode does not exist"],
  ["total % 7 = 1", "OutOfStock", "No warehouse can ship the order"],
  ["1 = 1", "PaymentDeclined", "The card issuer refused the charge"],
];

const sql = (expression) => ({ filter: { kind: "sql", expression } });

const ENTITIES = {
  orders: { kind: "queue", settings: { userMetadata: "Checkout to fulfilment" } },
  payments: { kind: "queue", settings: { requiresSession: true } },
  emails: { kind: "queue", settings: { retryBackoff: { initialDelayMs: 5000, multiplier: 2, maxDelayMs: 300_000 } } },
  invoices: { kind: "queue" },
  "search-index": { kind: "queue", settings: { enablePartitioning: true } },
  events: { kind: "topic" },
  "events/Subscriptions/audit": { kind: "subscription" },
  "events/Subscriptions/large-eu": {
    kind: "subscription",
    rule: sql("region = 'eu' AND (total > 100 OR tier = 'gold')"),
  },
  "events/Subscriptions/refunds": { kind: "subscription", rule: sql("sys.Label = 'OrderRefunded'") },
  warehouse: { kind: "relay" },
};

let orderNumber = 48_200;

export function orders(count, more = {}) {
  return Array.from({ length: count }, () => {
    const id = ++orderNumber;
    const total = ((id * 7919) % 24_000) / 100 + 9;
    return {
      subject: "OrderPlaced",
      contentType: "application/json",
      body: JSON.stringify({ order: id, customer: CUSTOMERS[id % CUSTOMERS.length], total: Number(total.toFixed(2)) }),
      applicationProperties: { region: REGIONS[id % REGIONS.length], total: Math.round(total) },
      ...more,
    };
  });
}

/** `api` is a client of the operations API. */
export async function openShop(api) {
  for (const [path, entity] of Object.entries(ENTITIES)) await api.call("createEntity", { path }, entity);
  const send = (path, messages) => api.call("send", { path }, { messages });
  await send("orders", orders(36));
  for (const [filter, deadLetterReason, deadLetterDescription] of FAILURES) {
    const parameters = { path: "orders", deadLetterReason, deadLetterDescription };
    for await (const _ of api.stream("deadLetter", parameters, { filter }));
  }
  await send("orders", orders(900));
  await send("orders", orders(12, { scheduledAtMs: Date.now() + 3_600_000 }));
  for (const customer of [1042, 1187, 2210]) await send("payments", orders(3, { sessionId: `customer-${customer}` }));
}

/** Orders come in waves, and are handled at a steadier pace. */
export async function trade(api, durationMs) {
  const startMs = Date.now();
  for (let tick = 0; tick * TICK_MS < durationMs; tick++) {
    const arriving = Math.round(46 + 20 * Math.sin(tick / 17) + 7 * Math.sin(tick / 5));
    await api.call("send", { path: "orders" }, { messages: orders(arriving) });
    await api.call("send", { path: "events" }, { messages: orders(Math.ceil(arriving / 8)) });
    const count = Math.round(47 + 9 * Math.sin(tick / 17 - 1.4));
    const { receipt } = await api.call("receive", { path: "orders" }, { count });
    if (receipt !== null) await api.call("settle", { path: "orders" }, { receipt, outcome: "complete" });
    await sleep(Math.max(0, startMs + (tick + 1) * TICK_MS - Date.now()));
  }
}
