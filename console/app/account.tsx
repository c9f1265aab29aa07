import type { VNode } from "preact";
import type { Access } from "../../src/api/types.ts";
import type { Right } from "../../src/model/authorization-rule.ts";
import { refresh } from "../lib/live.ts";
import { entityLink } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { Dialog, openDialog, useClose } from "../ui/dialog.tsx";
import { Facts } from "../ui/text.tsx";
import { unlessWorkIsKept } from "../ui/unsaved-work.tsx";
import { storedToken } from "./credentials.ts";
import { useSession } from "./session.ts";

function listOf(rights: readonly Right[]): string {
  return rights.includes("Manage") ? "Manage" : rights.join(", ");
}

function summaryOf({ rights, limited }: Access): string {
  if (limited.length > 0 && !rights.includes("Manage")) return "Limited access";
  return listOf(rights) === "View" ? "View only" : listOf(rights);
}

/** Who is signed in, which also explains why a control is missing. */
export function Account(): VNode {
  const { access, login } = useSession();
  const name = login?.name ?? access.principal;
  return (
    <button type="button" class="account" title="Your rights" onClick={() => openDialog(<RightsDialog name={name} />)}>
      <span class="initial" aria-hidden="true">
        {[...name][0]}
      </span>
      <b>{name}</b>
      <span class="about">{summaryOf(access)}</span>
    </button>
  );
}

function RightsDialog({ name }: { readonly name: string }): VNode {
  const { access, login, namespace, may } = useSession();
  const close = useClose();
  const placeOf = (on: string): VNode =>
    on.endsWith("*") || !may("getEntity", on) ? (
      <code>{on}</code>
    ) : (
      <a href={entityLink(on)} onClick={close}>
        <code>{on}</code>
      </a>
    );
  const limited = access.limited.map(({ on, rights }) => (
    <div key={`${rights}:${on}`}>
      {listOf(rights)} on {placeOf(on)}
    </div>
  ));
  return (
    <Dialog title="Your rights">
      <div class="dialog-body">
        <Facts
          facts={[
            ["Signed in", login === null ? `With the key ${name}` : `As ${name}, at ${login.issuerHost}`],
            [`In all of ${namespace.name}`, listOf(access.rights) || "None"],
            ...(limited.length > 0 ? [["In part of it", limited] as const] : []),
          ]}
        />
        <p class="about">The console shows and offers only what these allow.</p>
      </div>
    </Dialog>
  );
}

export function SignOutButton(): VNode {
  const { login } = useSession();
  const signOut = (): void => (login === null ? storedToken.set(null) : void login.signOut().finally(refresh));
  return <Button icon="signOut" label="Sign out" onClick={() => unlessWorkIsKept(signOut)} />;
}
