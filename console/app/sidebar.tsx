import type { VNode } from "preact";
import { useLive } from "../lib/live.ts";
import { linkTo, navigate } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { openDialog } from "../ui/dialog.tsx";
import { Select } from "../ui/fields.tsx";
import { Icon } from "../ui/icon.tsx";
import { Badge } from "../ui/text.tsx";
import { Account, SignOutButton } from "./account.tsx";
import { JumpDialog } from "./jump.tsx";
import { SECTIONS, type Section } from "./sections.tsx";
import { useSession } from "./session.ts";
import { JUMP_KEYS, ShortcutsDialog } from "./shortcuts.tsx";
import { Brand } from "./sign-in.tsx";
import { ThemeButton } from "./theme.tsx";

export function Sidebar({ section }: { readonly section: string }): VNode {
  const { unitApi, isOpen, version, may } = useSession();
  const linksOf = (scope: Section["scope"]): VNode[] =>
    SECTIONS.filter((each) => each.scope === scope && may(each.needs)).map(({ name, title, icon, letter }) => (
      <a key={name} href={linkTo([name])} aria-current={name === section && "page"} data-shortcut={`g ${letter}`}>
        <Icon name={icon} />
        {title}
      </a>
    ));
  return (
    <aside class="sidebar">
      <Brand />
      <button type="button" class="jump" data-shortcut="control k" onClick={() => openDialog(<JumpDialog />)}>
        <Icon name="search" />
        <span>Go to…</span>
        <kbd>{JUMP_KEYS}</kbd>
      </button>
      <NamespaceChoice />
      <nav aria-label="Sections">
        {linksOf("namespace")}
        {unitApi && <h2>Scale unit</h2>}
        {unitApi && linksOf("unit")}
      </nav>
      <footer>
        {isOpen ? <Badge tone="warning">Development mode</Badge> : <Account />}
        <div>
          <small>Version {version}</small>
          <Button
            icon="keyboard"
            label="Keyboard shortcuts"
            shortcut="?"
            onClick={() => openDialog(<ShortcutsDialog />)}
          />
          <ThemeButton />
          {!isOpen && <SignOutButton />}
        </div>
      </footer>
    </aside>
  );
}

function NamespaceChoice(): VNode {
  const { unitApi, namespace } = useSession();
  const all = useLive([], async () => unitApi?.call("listNamespaces", {}), { everyMs: 10_000 }).value?.items;
  if (unitApi === null) {
    return (
      <div class="namespace-choice">
        <small>Namespace</small>
        <b>{namespace.name}</b>
      </div>
    );
  }
  return (
    <div class="namespace-choice">
      <label for="namespace">Namespace</label>
      <Select
        id="namespace"
        value={namespace.name}
        choices={(all ?? [namespace]).map(({ name }) => [name, name])}
        onChange={(name) => navigate(linkTo(["entities"], name))}
      />
    </div>
  );
}
