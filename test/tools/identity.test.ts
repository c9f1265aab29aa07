import { expect, test } from "vitest";
import { ServerProcess } from "../support/server.ts";
import { namespacesOf, Workstation } from "./workstation.ts";

test("the JavaScript that busway cloud prints signs in with client credentials", async () => {
  const server = await ServerProcess.start();
  const user = new Workstation(server.connectionString);
  await user.node(`
    import { ServiceBusManagementClient } from "@azure/arm-servicebus";
    import { ClientSecretCredential } from "@azure/identity";
    ${await user.busway("cloud", "javascript")}
    await client.namespaces.beginCreateOrUpdateAndWait("shop-group", "contoso-shop", { location: "northeurope" });`);
  expect(await namespacesOf(server)).toContain("contoso-shop");
});
