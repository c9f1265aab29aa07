/**
 * One relay channel beside the same bytes through HAProxy and through nothing, and the memory of idle channels.
 * This process is both ends of every connection. It sends frames that were masked beforehand and parses none, so
 * that what is in the middle is the limit.
 */

import { execFileSync, spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { WebSocket } from "ws";
import { startHaproxy } from "../scripts/local-unit.js";
import { ensureBuilt, ROOT } from "../scripts/project.js";
import { median, spread } from "./report.js";

const HOST = "127.0.0.1";
const ROUNDS = 7;
const THROUGHPUT_MS = 1_000;
const ROUND_TRIP_MS = 300;
const IDLE_CHANNELS = 5_000;
const OPENED_AT_ONCE = 50;
const DEADLINE_MS = 59_000;
const MIB = 1024 * 1024;

const LARGE_FRAME = Buffer.concat([Buffer.from("82ff0000000000010000", "hex"), randomBytes(4 + 65_536)]);
const SMALL_FRAME = Buffer.concat([Buffer.of(0x82, 0x80 | 64), randomBytes(4 + 64)]);
const BURST = Buffer.concat(Array(16).fill(LARGE_FRAME));
const READ_BUFFER = Buffer.alloc(MIB);

/** A socket that reads into one reused buffer, and tells `onBytes` how much came. */
function dial(port) {
  const socket = connect({
    host: HOST,
    port,
    noDelay: true,
    onread: { buffer: READ_BUFFER, callback: (length) => void socket.onBytes(length) },
  });
  socket.onBytes = () => {};
  return socket;
}

async function dialWebSocket(url, token = "") {
  const { port, pathname, search } = new URL(url);
  const socket = dial(Number(port));
  const head = [
    `GET ${pathname}${search} HTTP/1.1`,
    `Host: ${HOST}:${port}`,
    "Connection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13",
    `Sec-WebSocket-Key: ${randomBytes(16).toString("base64")}`,
    `ServiceBusAuthorization: ${token}`,
  ];
  socket.write(`${head.join("\r\n")}\r\n\r\n`);
  const answer = await new Promise((resolve) => {
    socket.onBytes = (length) => resolve(READ_BUFFER.toString("latin1", 0, length));
  });
  if (!answer.startsWith("HTTP/1.1 101")) throw new Error(`The gateway answered ${answer}`);
  return socket;
}

/** `open` gives the two ends of a new connection, as the other routes do. */
async function startBusway() {
  const { tokenFor } = await import("../dist/auth/client-token.js");
  const key = randomBytes(32).toString("base64");
  const args = [join(ROOT, "dist/bundle/busway.js"), "serve", "--in-memory", "--host", HOST, "--port", "0"];
  const child = spawn(process.execPath, args, { env: { BUSWAY_ROOT_KEY: key }, stdio: ["ignore", "pipe", "inherit"] });
  process.once("exit", () => child.kill("SIGKILL"));
  let port;
  for await (const line of createInterface(child.stdout)) {
    port ??= /Ports: +(\d+)/.exec(line)?.[1];
    if (line.endsWith("is ready.")) break;
  }
  const url = `ws://${HOST}:${port}/$hc/bench`;
  const token = tokenFor({ baseUrl: url, credential: { keyName: "RootManageSharedAccessKey", key } }, "", Date.now());
  const control = new WebSocket(`${url}?sb-hc-action=listen`, { headers: { ServiceBusAuthorization: token } });
  await once(control, "open");
  const waiting = [];
  control.on("message", (text) => waiting.shift()(dialWebSocket(JSON.parse(text).accept.address)));
  return {
    open() {
      const accepted = new Promise((resolve) => waiting.push(resolve));
      return Promise.all([accepted, dialWebSocket(url, token)]);
    },
    residentBytes: () => 1024 * Number(execFileSync("ps", ["-o", "rss=", "-p", String(child.pid)])),
  };
}

async function startPlainRoutes() {
  const server = createServer({ noDelay: true }, (socket) => socket.on("error", () => {}));
  await once(server.listen(0, HOST), "listening");
  const { port } = server.address();
  const proxy = await startHaproxy("../bench/relay-haproxy.cfg", { BUSWAY_PROXY_TARGET: `${HOST}:${port}` });
  const openVia = async (entrance) => {
    const near = dial(entrance);
    // The first byte tells this connection from the one that checked whether HAProxy is up.
    near.write("!");
    const far = await new Promise((resolve) => {
      const watch = (socket) => socket.once("data", () => resolve(server.off("connection", watch) && socket));
      server.on("connection", watch);
    });
    far.onBytes = () => {};
    return [far.on("data", (chunk) => far.onBytes(chunk.length)), near];
  };
  return { direct: () => openVia(port), HAProxy: () => openVia(proxy.port) };
}

/** In MiB a second, counted where the bytes arrive. */
async function measureThroughput([writer, reader]) {
  let receivedBytes = 0;
  reader.onBytes = (length) => {
    receivedBytes += length;
  };
  const pump = (error) => !error && !writer.destroyed && writer.write(BURST, () => setImmediate(pump));
  const startMs = performance.now();
  pump();
  await sleep(THROUGHPUT_MS);
  return receivedBytes / MIB / ((performance.now() - startMs) / 1000);
}

/** The median, in microseconds. */
function measureRoundTrip([echo, caller]) {
  const times = [];
  const endMs = performance.now() + ROUND_TRIP_MS;
  echo.onBytes = () => echo.write(SMALL_FRAME);
  return new Promise((resolve) => {
    let sentAtMs = performance.now();
    caller.onBytes = () => {
      const nowMs = performance.now();
      times.push((nowMs - sentAtMs) * 1000);
      sentAtMs = nowMs;
      if (nowMs < endMs) caller.write(SMALL_FRAME);
      else resolve(median(times));
    };
    caller.write(SMALL_FRAME);
  });
}

async function onNewConnection(open, measure) {
  const ends = await open();
  for (const end of ends) end.on("error", () => {});
  const result = await measure(ends);
  for (const end of ends) end.destroy();
  return result;
}

async function measureIdleChannels() {
  const busway = await startBusway();
  const beforeBytes = busway.residentBytes();
  for (let count = 0; count < IDLE_CHANNELS; count += OPENED_AT_ONCE) {
    await Promise.all(Array.from({ length: OPENED_AT_ONCE }, busway.open));
  }
  return { beforeBytes, afterBytes: busway.residentBytes() };
}

ensureBuilt();
setTimeout(() => {
  throw new Error("The benchmark took over a minute. Is the machine busy?");
}, DEADLINE_MS);
process.once("SIGINT", () => process.exit(130));

const routes = { ...(await startPlainRoutes()), Busway: (await startBusway()).open };
const results = Object.fromEntries(Object.keys(routes).map((name) => [name, { rates: [], trips: [] }]));
// Round 0 warms up.
for (let round = 0; round <= ROUNDS; round++) {
  for (const [name, open] of Object.entries(routes)) {
    const rate = await onNewConnection(open, measureThroughput);
    const trip = await onNewConnection(open, measureRoundTrip);
    if (round > 0) results[name].rates.push(rate);
    if (round > 0) results[name].trips.push(trip);
  }
}

console.log(`${availableParallelism()} cores of ${cpus()[0]?.model}, Node ${process.version}.`);
console.log(`Medians of ${ROUNDS} rounds in alternation, with the least and the most.\n`);
console.log("| Route | MiB/s, in 64 KiB messages | Round trip of 64 bytes, µs |\n|---|---|---|");
for (const [name, { rates, trips }] of Object.entries(results)) {
  console.log(`| ${name} | ${spread(rates)} | ${spread(trips)} |`);
}
const [direct, proxied, relayed] = Object.values(results).map(({ rates }) => median(rates));
console.log(`\nBusway reaches ${Math.round((100 * relayed) / proxied)}% of HAProxy's throughput.`);
if (proxied > 0.9 * direct) console.log("That figure is void: HAProxy is within a tenth of this generator's limit.");

const { beforeBytes, afterBytes } = await measureIdleChannels();
const eachKib = ((afterBytes - beforeBytes) / IDLE_CHANNELS / 1024).toFixed(1);
const [beforeMib, afterMib] = [beforeBytes, afterBytes].map((bytes) => Math.round(bytes / MIB));
console.log(
  `${IDLE_CHANNELS} idle channels take a new server from ${beforeMib} to ${afterMib} MiB: ${eachKib} KiB each.`,
);
process.exit();
