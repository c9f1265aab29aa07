import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { NO_REVISION } from "../../src/api/route-table.ts";
import type { Key } from "../../src/api/types.ts";
import type { Right } from "../../src/model/authorization-rule.ts";
import { nameKey } from "../../src/model/definitions.ts";
import { useSession } from "../app/session.ts";
import { Button } from "../ui/button.tsx";
import { Dialog, useClose } from "../ui/dialog.tsx";
import { CheckField, TextField } from "../ui/fields.tsx";
import { FormDialog } from "../ui/form.tsx";
import { Notice } from "../ui/states.tsx";
import { Secret } from "../ui/text.tsx";

const RIGHTS: ReadonlyArray<readonly [Right, string]> = [
  ["Send", "Send messages, or connect to a relay."],
  ["Listen", "Receive and browse messages, or listen on a relay."],
  ["View", "List, count, peek, search and trace. It changes nothing and sees no secret."],
  ["Manage", "All of these, and change entities and keys."],
];

export interface KeyProps {
  /** The entity that has the keys. Without it, the namespace. */
  readonly path?: string;
}

interface KeyDialogProps extends KeyProps {
  /** Without it, the key is new. */
  readonly old?: Key;
  readonly others?: readonly Key[];
  /** The user signed in with it. */
  readonly isOwn?: boolean;
}

export function KeyDialog({ path, old, others = [], isOwn }: KeyDialogProps): VNode {
  const { api } = useSession();
  const [typedName, setName] = useState(old?.name ?? "");
  const [rights, setRights] = useState<readonly Right[]>(old?.rights ?? ["Send"]);
  const name = typedName.trim();
  const isTaken = others.some((other) => nameKey(other.name) === nameKey(name));
  const save = async (): Promise<string> => {
    await api.call("putKey", { path, name, ifRevision: old ? old.revision : NO_REVISION }, { rights });
    return `Saved the key ${name}`;
  };
  return (
    <FormDialog
      title={old ? `Rights of ${name}` : "New key"}
      verb="Save"
      isReady={rights.length > 0 && !isTaken}
      action={save}
    >
      {!old && (
        <TextField
          label="Name"
          required
          hint={isTaken ? "Another key has this name." : undefined}
          value={typedName}
          onChange={setName}
        />
      )}
      {RIGHTS.map(([right, hint]) => (
        <CheckField
          key={right}
          label={right}
          hint={hint}
          value={rights.includes(right) || rights.includes("Manage")}
          disabled={right !== "Manage" && rights.includes("Manage")}
          onChange={(isGiven) => setRights(isGiven ? [...rights, right] : rights.filter((each) => each !== right))}
        />
      ))}
      {isOwn && !rights.includes("Manage") && (
        <Notice>
          You signed in with this key. Without Manage, you cannot undo this
          {!rights.includes("View") && ", and will be signed out"}.
        </Notice>
      )}
    </FormDialog>
  );
}

interface NewSecretProps {
  readonly name: string;
  readonly secret: string;
  readonly text: string;
  readonly isOwn: boolean;
}

export function NewSecretDialog({ name, secret, text, isOwn }: NewSecretProps): VNode {
  const close = useClose();
  return (
    <Dialog title={`Replaced the ${secret} secret`} shape="wide">
      <div class="dialog-body">
        <p>Give this connection string to whatever used the old one of {name}.</p>
        <Secret what="new connection string" text={text} />
        {isOwn && <Notice>Copy it before you close this tab. You need it to sign in again.</Notice>}
      </div>
      <footer>
        <Button look="primary" onClick={close}>
          Done
        </Button>
      </footer>
    </Dialog>
  );
}
