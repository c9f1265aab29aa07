import type { VNode } from "preact";
import type { Key } from "../../src/api/types.ts";
import { nameKey } from "../../src/model/definitions.ts";
import { ROOT_KEY_NAME } from "../../src/model/keys.ts";
import { LIMITS } from "../../src/model/limits.ts";
import { isSignedInWith, switchSecret } from "../app/credentials.ts";
import { useSession } from "../app/session.ts";
import { capitalized } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { askFirst } from "../ui/form.tsx";
import { Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Badge, Secret } from "../ui/text.tsx";
import { KeyDialog, type KeyProps, NewSecretDialog } from "./key-dialogs.tsx";

const SECRETS = ["primary", "secondary"] as const;
type SecretName = (typeof SECRETS)[number];

export function KeysPage(): VNode {
  return (
    <Page title="Keys">
      <Keys />
    </Page>
  );
}

export function Keys({ path }: KeyProps): VNode {
  const { api } = useSession();
  const live = useLive([path], () => api.call("listKeys", { path }));
  return (
    <Loaded live={live}>
      {({ items }) => (
        <>
          <div class="spread">
            <p class="about">
              These keys open {path === undefined ? "every entity of the namespace" : `only ${path}`}.
            </p>
            {items.length < LIMITS.authorizationRules ? (
              <Button icon="plus" shortcut="n" onClick={() => openDialog(<KeyDialog path={path} others={items} />)}>
                New key
              </Button>
            ) : (
              <small>{LIMITS.authorizationRules} keys are the most. Delete one to add another.</small>
            )}
          </div>
          {items.map((key) => (
            <KeyCard key={key.name} path={path} shown={key} />
          ))}
          {items.length === 0 && (
            <div class="card">
              <Empty icon="key" title="No keys here yet">
                Give each application a key of its own, with only the rights that it needs.
              </Empty>
            </div>
          )}
        </>
      )}
    </Loaded>
  );
}

function KeyCard({ path, shown }: KeyProps & { readonly shown: Key }): VNode {
  const { api, isOpen } = useSession();
  const { name, rights, secrets, revision } = shown;
  const address = { path, name, ifRevision: revision };
  const isRoot = path === undefined && nameKey(name) === nameKey(ROOT_KEY_NAME);
  const signsIn = (secret: SecretName): boolean =>
    !isOpen && path === undefined && secrets !== null && isSignedInWith(name, secrets[`${secret}Key`]);
  const isOwn = SECRETS.some(signsIn);
  const cutOff = "Whatever uses it is cut off within seconds.";
  const askToDelete = (): void =>
    askFirst({
      title: `Delete the key ${name}?`,
      consequence: isOwn ? `${cutOff} You signed in with it, so you will be signed out.` : cutOff,
      verb: "Delete",
      action: () => api.call("deleteKey", address).then(() => `Deleted the key ${name}`),
    });
  const replace = async (secret: SecretName): Promise<null> => {
    const isInUse = signsIn(secret);
    // On the other secret meanwhile, the login outlasts even an answer that is lost.
    if (isInUse && secrets) switchSecret(secrets[secret === "primary" ? "secondaryKey" : "primaryKey"]);
    const { secrets: fresh } = await api.call("rotateKey", address, { secret });
    if (fresh === null) return null;
    if (isInUse) switchSecret(fresh[`${secret}Key`]);
    openDialog(
      <NewSecretDialog name={name} secret={secret} text={fresh[`${secret}ConnectionString`]} isOwn={isInUse} />,
    );
    return null;
  };
  const askToReplace = (secret: SecretName): void =>
    askFirst({
      title: `Replace the ${secret} secret of ${name}?`,
      consequence: `${cutOff} ${signsIn(secret) ? "You stay signed in, and are" : "You are"} shown the new one next.`,
      verb: "Replace",
      action: () => replace(secret),
    });
  return (
    <article class="card padded" aria-label={name}>
      <header class="toolbar">
        <h3>{name}</h3>
        {rights.map((right) => (
          <Badge key={right}>{right}</Badge>
        ))}
        {isOwn && <Badge tone="good">Your login</Badge>}
        {!isRoot && (
          <div class="actions">
            <Button
              icon="edit"
              label="Change the rights"
              onClick={() => openDialog(<KeyDialog path={path} old={shown} isOwn={isOwn} />)}
            />
            <Button icon="trash" label="Delete the key" onClick={askToDelete} />
          </div>
        )}
      </header>
      {secrets === null && <p class="about">This key opens the whole unit, so only its holder can see it.</p>}
      {secrets &&
        SECRETS.map((secret) => (
          <div key={secret} class="key-row">
            <small>{capitalized(secret)}</small>
            <Secret what={`${secret} connection string`} text={secrets[`${secret}ConnectionString`]} />
            <Button icon="redo" label={`Replace the ${secret} secret`} onClick={() => askToReplace(secret)} />
          </div>
        ))}
    </article>
  );
}
