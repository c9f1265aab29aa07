import type { VNode } from "preact";
import type { Entity } from "../../src/api/types.ts";
import { useSession } from "../app/session.ts";
import { Deletion } from "./deletion.tsx";
import { SettingsForm } from "./settings-form.tsx";

export function SettingsTab({ entity }: { readonly entity: Entity }): VNode {
  const { may } = useSession();
  return (
    <>
      <SettingsForm entity={entity} />
      {may("deleteEntity", entity.path) && <Deletion entity={entity} />}
    </>
  );
}
