import type { VNode } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import {
  CONCERNS,
  type Condition,
  MEASURES,
  type Measure,
  readConditions,
  type SortKey,
} from "../../src/api/entity-measures.ts";
import { formatSpan } from "../lib/format.ts";
import { useSettled } from "../lib/live.ts";
import { changeQuery } from "../lib/route.ts";
import { Button } from "../ui/button.tsx";
import { SearchBox, Select } from "../ui/fields.tsx";
import { Icon } from "../ui/icon.tsx";
import { Problem } from "../ui/states.tsx";
import { conditionOf, type ListQuery, writtenConditions } from "./list-query.ts";

const COMPARISON_NAMES = { ">": "above", ">=": "at least", "=": "exactly", "<=": "at most", "<": "below" } as const;

interface ControlProps {
  readonly query: ListQuery;
  readonly measures: readonly Measure[];
}

export function NameFilter({ contains }: Pick<ListQuery, "contains">): VNode {
  const [typed, setTyped] = useState(contains);
  const settled = useSettled(typed.trim());
  useEffect(() => changeQuery({ contains: settled }), [settled]);
  useLayoutEffect(() => {
    if (contains !== settled) setTyped(contains);
  }, [contains]);
  return <SearchBox label="Filter by name" value={typed} onChange={setTyped} />;
}

/** The headings sort too, but not every measure has a column, least of all on a phone. */
export function SortChoice({ query, measures }: ControlProps): VNode {
  const named = measures.map((name): [SortKey, string] => [name, MEASURES[name]]);
  const choices: Array<[SortKey, string]> = [["name", "Name"], ["attention", "Attention"], ...named];
  return (
    <div class="sort-choice">
      Sort
      <Select
        aria-label="Sort by"
        value={query.sort}
        choices={choices}
        onChange={(sort) => changeQuery({ sort, order: "" })}
      />
    </div>
  );
}

export function ConditionForm({ query, measures, onDone }: ControlProps & { readonly onDone: () => void }): VNode {
  const [measure, setMeasure] = useState<Measure>("active");
  const [comparison, setComparison] = useState<Condition["comparison"]>(">");
  const [value, setValue] = useState("");
  const [error, setError] = useState<unknown>();
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => form.current?.querySelector("select")?.focus(), []);
  const suggested = measure === "oldestAge" ? "5m" : "0";
  const add = (event: Event): void => {
    event.preventDefault();
    const written = value.trim() || suggested;
    if (measure === "oldestAge" && Number(written) > 0) {
      setError("Give the age a unit, as in 30s, 5m or 2h.");
      return;
    }
    const where = [...new Set([...writtenConditions(query), measure + comparison + written])].join(",");
    try {
      readConditions(where);
      changeQuery({ where });
      onDone();
    } catch (refusal) {
      setError(refusal);
    }
  };
  return (
    <form ref={form} class="card condition-form" onSubmit={add} onKeyDown={({ key }) => key === "Escape" && onDone()}>
      <Select
        aria-label="Measure"
        value={measure}
        choices={measures.map((name) => [name, MEASURES[name]])}
        onChange={setMeasure}
      />
      <Select
        aria-label="Comparison"
        value={comparison}
        choices={Object.entries(COMPARISON_NAMES) as Array<[Condition["comparison"], string]>}
        onChange={setComparison}
      />
      <input
        type="text"
        aria-label="Value"
        placeholder={measure === "sizeBytes" ? "0 bytes" : suggested}
        value={value}
        onInput={(event) => setValue(event.currentTarget.value)}
      />
      <Button look="primary">Apply</Button>
      <Button look="quiet" onClick={onDone}>
        Cancel
      </Button>
      <Problem error={error} />
    </form>
  );
}

export function ActiveFilters({ query }: Pick<ControlProps, "query">): VNode | null {
  const all = writtenConditions(query);
  const { concern } = query;
  if (all.length === 0 && concern === undefined) return null;
  return (
    <div class="actions">
      {concern && <Chip text={concern === "any" ? "Needs attention" : CONCERNS[concern]} without={{ concern: "" }} />}
      {all.map((written) => (
        <Chip
          key={written}
          text={describe(written)}
          without={{ where: all.filter((each) => each !== written).join(",") }}
        />
      ))}
    </div>
  );
}

function describe(written: string): string {
  const condition = conditionOf(written);
  if (condition === null) return written;
  const { measure, comparison, value } = condition;
  const amount = measure === "oldestAge" ? formatSpan(value) : value.toLocaleString();
  return `${MEASURES[measure]} ${COMPARISON_NAMES[comparison]} ${amount}${measure === "sizeBytes" ? " B" : ""}`;
}

function Chip({ text, without }: { readonly text: string; readonly without: Record<string, string> }): VNode {
  return (
    <button
      type="button"
      class="filter-chip"
      aria-label={`Remove the filter ${text}`}
      onClick={() => changeQuery(without)}
    >
      {text}
      <Icon name="close" />
    </button>
  );
}
