import type { VNode } from "preact";
import type { Status } from "../../src/api/types.ts";
import { type Column, Table } from "../ui/table.tsx";
import { Badge } from "../ui/text.tsx";

type Entry = Status["containers"][number]["setAside"][number] & { readonly container: number };

const COLUMNS: ReadonlyArray<Column<Entry>> = [
  { title: "Entity", width: 14, cell: ({ entity }) => <Badge tone="bad">{entity}</Badge> },
  { title: "Namespace", width: 9, isMinor: true, cell: ({ namespace }) => namespace },
  { title: "Why", cell: ({ reason }) => <span title={reason}>{reason}</span> },
];

export function SetAside({ containers }: Status): VNode | null {
  const entries = containers.flatMap(({ id, setAside = [] }) => setAside.map((entry) => ({ ...entry, container: id })));
  if (entries.length === 0) return null;
  return (
    <section class="stack">
      <h2>Set aside</h2>
      <p>These entities are not served. Restore a backup, or delete them.</p>
      <Table
        label="Set aside"
        columns={COLUMNS}
        rows={entries}
        keyOf={({ container, namespace, entity }) => `${container}/${namespace}/${entity}`}
      />
    </section>
  );
}
