import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Entity } from "../../src/api/types.ts";
import { ROOT_KEY_NAME } from "../../src/model/keys.ts";
import { type Session, useSession } from "../app/session.ts";
import { useLive } from "../lib/live.ts";
import { linkTo } from "../lib/route.ts";
import { Code } from "../ui/code.tsx";
import { Segments, Select } from "../ui/fields.tsx";
import { Page } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { CopyButton, Secret } from "../ui/text.tsx";
import { relaySnippet, SNIPPETS, type Target } from "./snippets.ts";

type Language = keyof typeof SNIPPETS;

export function ConnectPage(): VNode {
  return (
    <Page title="Quick start" about="Use Azure's own SDKs, unchanged. These programs expect a queue named orders.">
      <Connect />
    </Page>
  );
}

/** By key name. A development server's well-known key is in no list of keys. */
async function connectionStrings({ api, unitApi, namespace }: Session): Promise<Map<string, string>> {
  const strings = new Map<string, string>();
  if (unitApi)
    strings.set(ROOT_KEY_NAME, (await unitApi.call("getNamespace", { name: namespace.name })).connectionString);
  for (const { name, secrets } of (await api.call("listKeys", {})).items) {
    if (secrets) strings.set(name, secrets.primaryConnectionString);
  }
  return strings;
}

function snippetTarget(entity: Entity | undefined): Target {
  const sessionId =
    entity && "requiresSession" in entity.settings && entity.settings.requiresSession ? "session-1" : null;
  if (entity?.kind === "subscription") return { name: entity.topic, subscription: entity.name, sessionId };
  return {
    name: entity?.name ?? "orders",
    subscription: entity?.kind === "topic" ? "my-subscription" : null,
    sessionId,
  };
}

export function Connect({ entity }: { readonly entity?: Entity }): VNode {
  const session = useSession();
  const live = useLive([], () => connectionStrings(session));
  const [keyName, setKeyName] = useState<string | null>(null);
  const [language, setLanguage] = useState<Language>("JavaScript");
  const isRelay = entity?.kind === "relay";
  const snippet = isRelay ? relaySnippet(entity.name) : SNIPPETS[language](snippetTarget(entity));
  const names = [...(live.value?.keys() ?? [])];
  const chosen = names.find((name) => name === keyName) ?? names[0] ?? "";
  return (
    <>
      <section class="card padded">
        <header class="spread">
          <h3>Connection string</h3>
          {names.length > 1 && (
            <Select aria-label="Key" value={chosen} choices={names.map((name) => [name, name])} onChange={setKeyName} />
          )}
        </header>
        <Loaded live={live}>{(strings) => <Secret what="connection string" text={strings.get(chosen) ?? ""} />}</Loaded>
        <p class="about">
          Put it in the environment variable <code>BUSWAY_CONNECTION_STRING</code>. For one with fewer rights,{" "}
          <a href={linkTo(["keys"])}>create a key</a>.
        </p>
      </section>
      <section class="card padded">
        <header class="spread">
          <h3>{isRelay ? "Open a tunnel" : "Send and receive"}</h3>
          <div class="actions">
            {!isRelay && (
              <Segments
                label="Language"
                value={language}
                choices={(Object.keys(SNIPPETS) as Language[]).map((name) => [name, name])}
                onChange={setLanguage}
              />
            )}
            <CopyButton what="code" text={snippet} />
          </div>
        </header>
        <Code text={snippet} isColoured />
      </section>
    </>
  );
}
