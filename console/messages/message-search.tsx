import type { VNode } from "preact";
import { SearchBox, Select } from "../ui/fields.tsx";

export type SearchIn = "text" | "filter";

interface SearchProps {
  readonly typed: string;
  readonly searchIn: SearchIn;
  readonly onType: (text: string) => void;
  readonly onSearchIn: (searchIn: SearchIn) => void;
  readonly onSubmit: () => void;
}

export function MessageSearch({ typed, searchIn, onType, onSearchIn, onSubmit }: SearchProps): VNode {
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit();
  };
  return (
    <form class="joined" onSubmit={submit}>
      <SearchBox
        label="Search messages"
        placeholder={searchIn === "text" ? "Search all bodies, then press Enter" : "sys.Label = 'paid' AND total > 100"}
        value={typed}
        onChange={onType}
      />
      <Select
        aria-label="Search by"
        value={searchIn}
        choices={[
          ["text", "Body text"],
          ["filter", "SQL filter"],
        ]}
        onChange={onSearchIn}
      />
    </form>
  );
}
