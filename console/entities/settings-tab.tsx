import type { VNode } from "preact";
import type { Entity } from "../../src/api/types.ts";
import { Deletion } from "./deletion.tsx";
import { SettingsForm } from "./settings-form.tsx";

export function SettingsTab({ entity }: { readonly entity: Entity }): VNode {
  return (
    <>
      <SettingsForm entity={entity} />
      <Deletion entity={entity} />
    </>
  );
}
