import type { VNode } from "preact";
import { useEffect, useState } from "preact/hooks";
import { Button } from "../ui/button.tsx";
import { TextField } from "../ui/fields.tsx";
import { useSubmission } from "../ui/form.tsx";
import { Problem } from "../ui/states.tsx";
import { storedToken, tokenFrom } from "./credentials.ts";
import { clientFor } from "./session.ts";

export function Brand(): VNode {
  return (
    <div class="brand">
      <img src="/$console/icon.svg" alt="" />
      Busway
    </div>
  );
}

/** `refusal` is why the last token stopped working, if it did. */
export function SignIn({ refusal }: { readonly refusal: unknown }): VNode {
  const [connectionString, setConnectionString] = useState("");
  const { isBusy, error, submit } = useSubmission(async () => {
    const token = tokenFrom(connectionString);
    await clientFor(token).call("getOwnNamespace", {});
    storedToken.set(token);
    return null;
  });
  useEffect(() => {
    document.title = "Sign in · Busway";
    document.querySelector("input")?.focus();
  }, []);
  return (
    <main class="sign-in">
      <Brand />
      <form class="card padded" onSubmit={submit} aria-busy={isBusy}>
        <h1>Sign in</h1>
        <p class="about">Use a namespace's key that has the Manage right.</p>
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
        <Button look="primary">Sign in</Button>
      </form>
    </main>
  );
}
