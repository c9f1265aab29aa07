import type { VNode } from "preact";
import type { Entity } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { plural } from "../lib/format.ts";
import { entityLink, linkTo, navigate } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { askFirst } from "../ui/form.tsx";
import { forgetUnsavedWork } from "../ui/unsaved-work.tsx";
import { SettingsForm } from "./settings-form.tsx";

export function SettingsTab({ entity }: { readonly entity: Entity }): VNode {
  return (
    <>
      <SettingsForm entity={entity} />
      <Deletion entity={entity} />
    </>
  );
}

function lossOf(entity: Entity): { text: string; hasMessages: boolean } {
  if (entity.kind === "relay") return { text: "Its keys are lost, and its listeners are cut off.", hasMessages: false };
  const { counts } = entity;
  const held = counts && counts.active + counts.scheduled + counts.deadLetter + counts.transferDeadLetter;
  const others = entity.kind === "topic" ? "subscriptions" : "settings";
  return {
    text: `Its ${others} and ${held === null ? "messages" : plural(held, "message")} are lost.`,
    hasMessages: held !== 0,
  };
}

function Deletion({ entity }: { readonly entity: Entity }): VNode {
  const { api } = useSession();
  const { kind, name, path } = entity;
  const loss = lossOf(entity);
  const ask = (): void =>
    askFirst({
      title: `Delete ${name}?`,
      consequence: `${loss.text} This cannot be undone.`,
      name: loss.hasMessages ? name : undefined,
      verb: "Delete",
      async action() {
        await api.call("deleteEntity", { path, ifRevision: entity.revision });
        forgetUnsavedWork();
        navigate(entity.kind === "subscription" ? entityLink(entity.topic) : linkTo(["entities"]));
        return `Deleted the ${kind} ${name}`;
      },
    });
  return (
    <section class="card padded spread">
      <div>
        <h3>Delete this {kind}</h3>
        <p class="about">{loss.text}</p>
      </div>
      <Button icon="trash" onClick={ask}>
        Delete {kind}
      </Button>
    </section>
  );
}
