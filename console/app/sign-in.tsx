import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Button } from "../ui/button.tsx";
import { TextField } from "../ui/fields.tsx";
import { useSubmission } from "../ui/form.tsx";
import { Problem } from "../ui/states.tsx";
import { storedToken, tokenFrom } from "./credentials.ts";
import type { IssuerLogin } from "./issuer-login.ts";
import { clientFor, type NoSession } from "./session.ts";

export function Brand(): VNode {
  return (
    <div class="brand">
      <img src="/$console/icon.svg" alt="" />
      Busway
    </div>
  );
}

export function SignIn({ offer, refusal }: NoSession): VNode {
  useEffect(() => {
    document.title = "Sign in · Busway";
    document.querySelector<HTMLElement>("button, input")?.focus();
  }, []);
  return (
    <main class="sign-in">
      <Brand />
      <div class="card padded">
        <h1>Sign in</h1>
        {offer && <IssuerForm login={offer} refusal={refusal} />}
        {offer && <p class="divider">or with a key</p>}
        <KeyForm offer={offer} refusal={offer ? undefined : refusal} />
      </div>
    </main>
  );
}

/** Somebody whom the issuer knows and the server refuses needs a way out, or would come straight back here. */
function IssuerForm({ login, refusal }: { readonly login: IssuerLogin; readonly refusal: unknown }): VNode {
  const { name, issuerHost } = login;
  const { isBusy, error, submit } = useSubmission(async () => {
    storedToken.set(null);
    await (name === null ? login.signIn() : login.signOut());
    return null;
  });
  // Back from the issuer's page can bring this one out of the browser's cache, still busy.
  useEffect(() => {
    const reload = ({ persisted }: PageTransitionEvent): unknown => persisted && location.reload();
    addEventListener("pageshow", reload);
    return () => removeEventListener("pageshow", reload);
  }, []);
  return (
    <form onSubmit={submit} aria-busy={isBusy}>
      <p class="about">
        {name === null ? `Use your account at ${issuerHost}.` : `${issuerHost} knows you as ${name}.`}
      </p>
      <Problem error={error ?? refusal} />
      <Button look="primary">{name === null ? "Continue with single sign-on" : "Sign out"}</Button>
    </form>
  );
}

function KeyForm({ offer, refusal }: NoSession): VNode {
  const [connectionString, setConnectionString] = useState("");
  const { isBusy, error, submit } = useSubmission(async () => {
    const token = tokenFrom(connectionString);
    await clientFor(token).call("getOwnNamespace", {});
    await offer?.forget();
    storedToken.set(token);
    return null;
  });
  return (
    <form onSubmit={submit} aria-busy={isBusy}>
      {!offer && <p class="about">Use a namespace's key that has the right View or Manage.</p>}
      <TextField
        label="Connection string"
        type="password"
        placeholder="Endpoint=sb://…;SharedAccessKeyName=…"
        hint="The key is neither sent nor stored. It signs a token, which this tab keeps for up to 12 hours."
        required
        value={connectionString}
        onChange={setConnectionString}
      />
      <Problem error={error ?? refusal} />
      <Button look={offer ? undefined : "primary"}>Sign in</Button>
    </form>
  );
}
