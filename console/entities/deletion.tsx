import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { FORWARDING_UNKNOWN, forwardingLoss, messagesLost } from "../../src/api/deletion.ts";
import type { Entity } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { plural } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { entityLink, linkTo, navigate } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { TextField } from "../ui/fields.tsx";
import { FormDialog } from "../ui/form.tsx";
import { Loading, Notice } from "../ui/states.tsx";
import { forgetUnsavedWork } from "../ui/unsaved-work.tsx";

function lossOf(entity: Entity): { text: string; hasMessages: boolean } {
  if (entity.kind === "relay") return { text: "Its keys are lost, and its listeners are cut off.", hasMessages: false };
  const held = messagesLost(entity.counts);
  const others = entity.kind === "topic" ? "subscriptions" : "settings";
  if (held === 0) return { text: `Its ${others} are lost. It holds no messages just now.`, hasMessages: false };
  return {
    text: `Its ${others} and ${held === null ? "messages" : plural(held, "message")} are lost.`,
    hasMessages: true,
  };
}

export function Deletion({ entity }: { readonly entity: Entity }): VNode {
  const { kind } = entity;
  return (
    <section class="card padded spread">
      <div>
        <h3>Delete this {kind}</h3>
        <p class="about">{kind === "relay" ? lossOf(entity).text : "All that it holds goes with it."}</p>
      </div>
      <Button icon="trash" onClick={() => openDialog(<DeleteDialog entity={entity} />)}>
        Delete {kind}
      </Button>
    </section>
  );
}

function DeleteDialog({ entity }: { readonly entity: Entity }): VNode {
  const { api } = useSession();
  const { kind, name, path } = entity;
  const [typed, setTyped] = useState("");
  const forwarding = useLive(
    [],
    async (signal) =>
      kind === "queue" || kind === "topic"
        ? forwardingLoss(await api.call("listForwarders", { path }, undefined, signal))
        : null,
    { everyMs: null },
  );
  const warning = forwarding.error === undefined ? forwarding.value : FORWARDING_UNKNOWN;
  const loss = lossOf(entity);
  const needsName = loss.hasMessages || Boolean(warning);
  const remove = async (): Promise<string> => {
    await api.call("deleteEntity", { path, ifRevision: entity.revision });
    forgetUnsavedWork();
    navigate(entity.kind === "subscription" ? entityLink(entity.topic) : linkTo(["entities"]));
    return `Deleted the ${kind} ${name}`;
  };
  return (
    <FormDialog
      title={`Delete ${name}?`}
      verb="Delete"
      isDestructive
      isReady={warning !== undefined && (!needsName || typed === name)}
      action={remove}
    >
      <p>{loss.text} This cannot be undone.</p>
      {warning === undefined ? <Loading /> : warning !== null && <Notice>{warning}</Notice>}
      {needsName && <TextField label={`Type ${name} to confirm`} value={typed} onChange={setTyped} />}
    </FormDialog>
  );
}
