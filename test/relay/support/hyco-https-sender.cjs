// The sender of Microsoft's own sample: it prints the status and the body of one POST.
const https = require("hyco-https");

const [authority, name, keyName, key] = process.argv.slice(2);
const uri = https.createRelayHttpsUri(authority, name);
const headers = { ServiceBusAuthorization: https.createRelayToken(uri, keyName, key) };

https
  .request(uri, { method: "POST", headers }, async (response) => {
    console.log(response.statusCode, String(Buffer.concat(await response.toArray())));
  })
  .end("from hyco-https");
