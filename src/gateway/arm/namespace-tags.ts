/** A namespace's tags as a resource of their own, which is how `az tag` changes them. */

import { nameKey } from "../../model/definitions.ts";
import { oneOf } from "../../model/readers.ts";
import type { Members } from "../../topology/arm/members.ts";
import type { ArmCall, ArmReply, ArmRoute } from "./call.ts";
import {
  type NamespaceScope,
  namespacePath,
  type Provider,
  requireNamespace,
  requireRight,
} from "./namespace-scope.ts";
import { changeNamespace } from "./namespaces.ts";
import { readEnvelope } from "./request-body.ts";
import { checkTags, readTags } from "./tags.ts";

type Tags = Readonly<Record<string, string>>;

const TAGS = "providers/Microsoft.Resources/tags/default";

function describe({ id, resource: { tags } }: NamespaceScope): ArmReply {
  return { body: { id: `${id}/${TAGS}`, name: "default", type: "Microsoft.Resources/tags", properties: { tags } } };
}

function without(current: Tags, matches: (name: string, value: string) => boolean): Tags {
  return Object.fromEntries(Object.entries(current).filter(([name, value]) => !matches(nameKey(name), value)));
}

function patched(current: Tags, body: Members): Tags {
  const operation = body.require("operation", oneOf(["Merge", "Replace", "Delete"]));
  const asked = tagsIn(body);
  if (operation === "Replace") return asked;
  const values = new Map(Object.entries(asked).map(([name, value]) => [nameKey(name), value]));
  if (operation === "Merge") return checkTags({ ...without(current, (name) => values.has(name)), ...asked });
  return without(current, (name, value) => values.get(name) === "" || values.get(name) === value);
}

function tagsIn(body: Members): Tags {
  return readTags(body.object("properties").allowOnly(["tags"]));
}

export function namespaceTagRoutes(provider: Provider): ArmRoute[] {
  const path = `${namespacePath(provider)}/${TAGS}`;
  const changing = (method: ArmRoute["method"], change: (current: Tags, body: Members) => Tags): ArmRoute => ({
    method,
    path,
    action: "updateNamespace",
    async handle(call) {
      requireRight(call, "Manage");
      requireNamespace(call, provider, "ResourceNotFound");
      const body = await readEnvelope(call, method === "PATCH" ? ["operation"] : []);
      const scope = await changeNamespace(call, provider, (current) => ({
        ...current,
        tags: change(current.tags, body),
      }));
      return method === "DELETE" ? {} : describe(scope);
    },
  });
  const get = async (call: ArmCall): Promise<ArmReply> => {
    requireRight(call, "View", "part");
    return describe(requireNamespace(call, provider, "ResourceNotFound"));
  };
  return [
    { method: "GET", path, handle: get },
    changing("PUT", (_, body) => tagsIn(body)),
    changing("PATCH", patched),
    changing("DELETE", () => ({})),
  ];
}
