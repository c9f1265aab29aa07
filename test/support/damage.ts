import { join } from "node:path";
import { ServiceBusAdministrationClient, ServiceBusClient } from "@azure/service-bus";
import { DatabaseSync } from "@photostructure/sqlite";
import { ServerProcess } from "./server.ts";

/** A server whose queue `damaged` has been set aside, beside the queue `whole`. */
export async function startWithDamagedQueue() {
  const server = await ServerProcess.start();
  const client = new ServiceBusClient(server.connectionString);
  for (const name of ["damaged", "whole"]) {
    await new ServiceBusAdministrationClient(server.connectionString).createQueue(name);
    await client.createSender(name).sendMessages({ body: name });
  }
  await client.close();
  await server.stop();
  const database = new DatabaseSync(join(server.dataDirectory, "messaging.db"));
  database.exec(`UPDATE records SET checksum = checksum + 1 WHERE kind = 'table' AND scope IN (
    SELECT scope FROM records WHERE kind = 'definition' AND instr(value, CAST('damaged' AS BLOB)))`);
  database.close();
  await server.restart();
  return server;
}
