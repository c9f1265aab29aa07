// In a process of its own, because loading hyco-https replaces parts of Node's https module.
const https = require("hyco-https");

const [server, keyName, key] = process.argv.slice(2);

function answer(request, body, response) {
  const query = new URL(request.url, "http://relay").searchParams;
  response.statusCode = Number(query.get("status") ?? 200);
  response.setHeader("X-Seen", `${request.method} ${request.url}`);
  if (response.statusCode === 204) response.end();
  else response.end(query.has("bytes") ? Buffer.alloc(Number(query.get("bytes")), "x") : body);
}

const options = { server, token: () => https.createRelayToken(server, keyName, key) };
const listener = https.createRelayedServer(options, (request, response) => {
  const chunks = [];
  request.on("data", (chunk) => chunks.push(chunk));
  request.on("end", () => answer(request, Buffer.concat(chunks), response));
});
listener.on("listening", () => console.log("listening"));
listener.listen();
