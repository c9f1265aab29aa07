import { ServiceBusClient } from "@azure/service-bus";
import type { Page } from "playwright-core";
import { onTestFinished } from "vitest";
import { apiFor } from "../gateway/operations/api.ts";
import { press, useBrowser } from "./browser.ts";
import { useServer } from "./server.ts";

export const dialog = (page: Page) => page.getByRole("dialog").last();
export const rows = (page: Page) => page.locator("tbody tr");
export const toast = (page: Page) => page.locator(".toasts");
export const tab = (page: Page, name: string) => page.getByRole("main").getByRole("link", { name }).click();
export const choose = (page: Page, name: string) => page.getByRole("radio", { name, exact: true }).check();

/** Presses a button, and then the one of the question that it asks. */
export async function confirm(page: Page, name: string, answer = name) {
  await press(page, name);
  await press(dialog(page), answer);
}

/** One server and one browser for the enclosing suite. */
export function useConsole() {
  const server = useServer();
  const openPage = useBrowser();

  /** A namespace of the test's own. */
  async function setUp(entities: Record<string, object> = {}) {
    const { name, connectionString } = await apiFor(server.connectionString).call("createThrowawayNamespace", {});
    const api = apiFor(connectionString);
    for (const [path, entity] of Object.entries(entities))
      await api.call("createEntity", { path }, { kind: "queue", ...entity });
    const client = new ServiceBusClient(connectionString);
    onTestFinished(() => client.close());
    return {
      api,
      client,
      connectionString,
      open: (path: string, options = {}) => openPage(server.url(`/#/${path}?namespace=${name}`), options),
      send: (path: string, messages: object[]) => api.call("send", { path }, { messages }),
      bodies: async (path: string) => (await api.call("browse", { path })).items.map(({ body }) => body),
    };
  }
  return { server, openPage, setUp };
}
