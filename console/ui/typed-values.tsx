import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { withLineMarks, withoutLineMarks } from "../lib/line-ends.ts";
import { Button } from "./button.tsx";
import { Select } from "./fields.tsx";

/** A named value as it is being typed. */
export interface TypedRow<Type extends string> {
  readonly name: string;
  readonly type: Type;
  readonly text: string;
}

const EXAMPLES: Readonly<Record<string, string>> = {
  boolean: "true or false",
  dateTime: "2030-01-31T12:00:00Z",
  duration: "Milliseconds, or such as 90s",
  binary: "Base64",
  amqp: "Base64",
};

/** Passes over rows that were left blank, and refuses a name that is given twice. */
export function readRows<Type extends string, Value>(
  rows: ReadonlyArray<TypedRow<Type>>,
  read: (row: TypedRow<Type>) => Value,
): Array<[string, Value]> {
  const values = new Map<string, Value>();
  for (const row of rows.filter(({ name, text }) => name !== "" || text !== "")) {
    if (row.name === "") throw new Error(`The value '${row.text}' needs a name.`);
    if (values.has(row.name)) throw new Error(`The name '${row.name}' is given twice.`);
    values.set(row.name, read(row));
  }
  return [...values];
}

interface TypedValuesProps<Type extends string> {
  readonly label: string;
  readonly noun: "Property" | "Parameter";
  /** The first is that of a new row. */
  readonly types: readonly [Type, ...Type[]];
  readonly rows: ReadonlyArray<TypedRow<Type>>;
  readonly onChange: (rows: ReadonlyArray<TypedRow<Type>>) => void;
}

export function TypedValues<Type extends string>({
  label,
  noun,
  types,
  rows,
  onChange,
}: TypedValuesProps<Type>): VNode {
  const fieldset = useRef<HTMLFieldSetElement>(null);
  const lastCount = useRef(rows.length);
  // Typing goes on in a row that was just added.
  useLayoutEffect(() => {
    if (rows.length > lastCount.current)
      fieldset.current?.querySelector<HTMLElement>(":scope > div:last-of-type input")?.focus();
    lastCount.current = rows.length;
  }, [rows.length]);
  const draw = (row: TypedRow<Type>, index: number): VNode => {
    const change = (part: Partial<TypedRow<Type>>): void => onChange(rows.with(index, { ...row, ...part }));
    const input = (part: "name" | "text", title: string, placeholder: string): VNode => (
      <input
        aria-label={`${noun} ${index + 1} ${title}`}
        placeholder={placeholder}
        spellcheck={false}
        value={withLineMarks(row[part])}
        onInput={(event) => change({ [part]: withoutLineMarks(row[part], event.currentTarget.value) })}
      />
    );
    return (
      <div class="typed-row">
        {input("name", "name", noun === "Parameter" ? "@name" : "Name")}
        <Select
          aria-label={`${noun} ${index + 1} type`}
          value={row.type}
          choices={types.map((type) => [type, type])}
          onChange={(type) => change({ type })}
        />
        {input("text", "value", EXAMPLES[row.type] ?? "Value")}
        <Button
          icon="close"
          label={`Remove ${noun.toLowerCase()} ${index + 1}`}
          onClick={() => onChange(rows.toSpliced(index, 1))}
        />
      </div>
    );
  };
  return (
    <fieldset ref={fieldset} class="typed-values">
      <legend>{label}</legend>
      {rows.map(draw)}
      <Button icon="plus" onClick={() => onChange([...rows, { name: "", type: types[0], text: "" }])}>
        Add {noun.toLowerCase()}
      </Button>
    </fieldset>
  );
}
