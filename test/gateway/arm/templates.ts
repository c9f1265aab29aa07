import { GROUP } from "./client.ts";

export const DEPLOYMENTS = `${GROUP}/providers/Microsoft.Resources/deployments`;
export const MAIN = `${DEPLOYMENTS}/main`;

export const resource = (type: string, name: string, properties = {}, more = {}) => ({
  type: `Microsoft.ServiceBus/namespaces${type && `/${type}`}`,
  name,
  properties,
  ...more,
});
export const queue = (name: string, properties = {}) => resource("queues", name, properties);
export const deployment = (resources: object[], outputs = {}, more = {}) => ({
  properties: { mode: "Incremental", template: { resources, outputs }, ...more },
});
