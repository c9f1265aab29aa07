import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Entity, Settings } from "../../src/api/types.ts";
import { SETTINGS } from "../../src/model/setting-table.ts";
import type { Setting } from "../../src/model/setting-types.ts";
import { useSession } from "../app/session.ts";
import { formatMoment, plural } from "../lib/format.ts";
import { Button } from "../ui/button.tsx";
import { useSubmission } from "../ui/form.tsx";
import { Problem } from "../ui/states.tsx";
import { useUnsavedWork } from "../ui/unsaved-work.tsx";
import { SettingsFields } from "./settings-fields.tsx";

type Name = keyof Settings;

interface Edits {
  readonly values: Settings;
  /** What each of those settings was when the user began to change it. */
  readonly replaced: Settings;
}

const NO_EDITS: Edits = { values: {}, replaced: {} };

function differences(names: readonly Name[], left: Settings, right: Settings): Name[] {
  return names.filter((name) => JSON.stringify(left[name]) !== JSON.stringify(right[name]));
}

function clashOf(names: readonly Name[]): Error {
  const labels = names.map((name) => `“${(SETTINGS[name] as Setting).field?.label}”`);
  const what = new Intl.ListFormat("en").format(labels);
  return new Error(
    `Someone else has changed ${what} meanwhile, so nothing was saved. Save again to overrule them, or discard your changes to see theirs.`,
  );
}

export function SettingsForm({ entity }: { readonly entity: Entity }): VNode {
  const [discards, setDiscards] = useState(0);
  return <Form key={discards} entity={entity} onDiscard={() => setDiscards(discards + 1)} />;
}

/** A field follows the server until it is edited. Only edits are sent, and never over a change that was not seen. */
function Form({ entity, onDiscard }: { readonly entity: Entity; readonly onDiscard: () => void }): VNode {
  const { api, may } = useSession();
  const { path } = entity;
  const [{ values, replaced }, setEdits] = useState(NO_EDITS);
  // The answer to a save is newer than the page's own entity, until that is next loaded.
  const [saved, setSaved] = useState<{ readonly entity: Entity; readonly over?: string } | null>(null);
  const isSavedNewer = saved !== null && saved.over === entity.revision;
  const stored: Settings = (isSavedNewer ? saved.entity : entity).settings;
  const changed = differences(Object.keys(values) as Name[], values, stored);
  useUnsavedWork(() => changed.length > 0);

  const { isBusy, error, submit } = useSubmission(async () => {
    const current = await api.call("getEntity", { path });
    const clashes = differences(changed, replaced, current.settings);
    if (clashes.length > 0) {
      setEdits((edits) => ({ ...edits, replaced: { ...edits.replaced, ...pick(current.settings, clashes) } }));
      throw clashOf(clashes);
    }
    const settings = pick(values, changed);
    const updated = await api.call("updateEntity", { path, ifRevision: current.revision }, { settings });
    setSaved({ entity: updated, over: entity.revision });
    setEdits((edits) => {
      const typedSince = differences(Object.keys(edits.values) as Name[], edits.values, values);
      return { values: pick(edits.values, typedSince), replaced: pick(updated.settings, typedSince) };
    });
    return "Saved the settings";
  });
  const edit = (change: Settings): void => {
    const before = { ...stored, ...replaced };
    const after = { ...values, ...change };
    // An edit that is undone by hand is forgotten, so that it hides no later change by someone else.
    const edited = differences(Object.keys(after) as Name[], after, stored);
    setEdits({ values: pick(after, edited), replaced: pick(before, edited) });
  };

  if (!may("updateEntity", path)) {
    return (
      <div class="card padded settings">
        <fieldset class="look-only" disabled>
          <SettingsFields isNew={false} settings={stored} onChange={edit} />
        </fieldset>
        <small>Created {formatMoment(entity.createdAtMs)}. Changing these needs the right Manage.</small>
      </div>
    );
  }
  return (
    <form class="card padded settings" onSubmit={submit} aria-busy={isBusy}>
      <SettingsFields isNew={false} settings={{ ...stored, ...values }} onChange={edit} />
      <footer data-edited={changed.length > 0}>
        {changed.length > 0 && <Problem error={error} />}
        <div class="spread">
          <small>
            {changed.length > 0
              ? plural(changed.length, "unsaved change")
              : `Created ${formatMoment(entity.createdAtMs)}`}
          </small>
          <div class="actions">
            {changed.length > 0 && <Button onClick={onDiscard}>Discard</Button>}
            <Button look="primary" disabled={changed.length === 0}>
              Save changes
            </Button>
          </div>
        </div>
      </footer>
    </form>
  );
}

function pick(settings: Settings, names: readonly Name[]): Settings {
  return Object.fromEntries(names.map((name) => [name, settings[name]]));
}
