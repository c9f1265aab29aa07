import { Members } from "../../topology/arm/members.ts";
import type { ArmCall } from "./call.ts";

/** Clients send back what they read. Only the URL says which resource is meant. */
const ENVELOPE = ["id", "name", "type", "location", "systemData", "properties"];

export async function readEnvelope(call: ArmCall, more: readonly string[] = []): Promise<Members> {
  return new Members(await call.body(), "").allowOnly([...ENVELOPE, ...more]);
}

/** For what lies in a namespace. As on Azure, it can have no tags. */
export async function readProperties(call: ArmCall): Promise<unknown> {
  const body = await readEnvelope(call, ["tags"]);
  body.object("tags").allowOnly([]);
  return body.get("properties");
}
