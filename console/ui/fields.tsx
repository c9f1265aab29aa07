import type { ComponentChildren, VNode } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { DURATION, NUMBER, type Reader, wholeNumber } from "../../src/model/readers.ts";
import { TIME_UNITS } from "../lib/format.ts";
import { withLineEndsOf, withLineFeeds, withLineMarks, withoutLineMarks } from "../lib/line-ends.ts";
import { Icon } from "./icon.tsx";

export interface FieldProps<Value> {
  readonly label: string;
  readonly hint?: string;
  readonly value: Value;
  readonly onChange: (value: Value) => void;
  readonly disabled?: boolean;
  readonly required?: boolean;
  readonly placeholder?: string;
}

export type Choices<Value> = ReadonlyArray<readonly [value: Value, label: string]>;

interface ControlAttributes {
  readonly id: string;
  readonly "aria-describedby": string | undefined;
  readonly disabled: boolean | undefined;
  readonly required: boolean | undefined;
}

interface FrameProps extends Pick<FieldProps<unknown>, "label" | "hint" | "disabled" | "required"> {
  readonly kind?: "wide" | "check";
  readonly children: (attributes: ControlAttributes) => ComponentChildren;
}

function Frame({ label, hint, disabled, required, kind, children }: FrameProps): VNode {
  const id = useId();
  const [problem, setProblem] = useState("");
  // A browser cannot point at a field that is folded away, and then refuses the form without a word.
  const showProblem = (event: Event): void => {
    const control = event.target as HTMLInputElement;
    event.preventDefault();
    control.closest("details")?.setAttribute("open", "");
    if (control.form?.querySelector(":invalid:not(fieldset)") === control) control.focus();
    setProblem(control.validationMessage);
  };
  return (
    <div class="field" data-kind={kind} onInvalidCapture={showProblem} onInput={() => setProblem("")}>
      <label for={id}>{label}</label>
      {children({ id, "aria-describedby": (problem || hint) && `${id}-hint`, disabled, required })}
      {(problem || hint) && (
        <small id={`${id}-hint`} data-tone={problem ? "bad" : undefined}>
          {problem || hint}
        </small>
      )}
    </div>
  );
}

export function TextField(props: FieldProps<string> & { readonly type?: "password" | "datetime-local" }): VNode {
  const { value, placeholder, onChange, type } = props;
  return (
    <Frame {...props}>
      {(attributes) => (
        <input
          {...attributes}
          {...(type === "password" ? { type } : type && { type, step: 1, max: "9999-12-31T23:59:59" })}
          value={withLineMarks(value)}
          placeholder={placeholder}
          autocomplete="off"
          spellcheck={false}
          onInput={(event) => onChange(withoutLineMarks(value, event.currentTarget.value))}
        />
      )}
    </Frame>
  );
}

export function CodeField(props: FieldProps<string> & { readonly rows: number }): VNode {
  const { value, placeholder, rows, onChange } = props;
  return (
    <Frame {...props} kind="wide">
      {(attributes) => (
        <textarea
          {...attributes}
          value={withLineFeeds(value)}
          rows={rows}
          placeholder={placeholder}
          spellcheck={false}
          onInput={(event) => onChange(withLineEndsOf(value, event.currentTarget.value))}
        />
      )}
    </Frame>
  );
}

interface ReadInputProps extends ControlAttributes {
  readonly reader: Reader<number>;
  readonly text: string;
  readonly placeholder?: string;
  readonly onInput: (text: string) => void;
}

/** Its form cannot be submitted while it holds text that the reader does not take. */
function ReadInput({ reader, text, onInput, ...attributes }: ReadInputProps): VNode {
  const input = useRef<HTMLInputElement>(null);
  const problem = text === "" || reader.read(text) !== null ? "" : `It must be ${reader.expected}.`;
  useLayoutEffect(() => input.current?.setCustomValidity(problem), [problem]);
  return (
    <input
      {...attributes}
      ref={input}
      value={text}
      autocomplete="off"
      spellcheck={false}
      onInput={(event) => onInput(event.currentTarget.value)}
    />
  );
}

/**
 * A field keeps its own text, since "" and "1e" are steps on the way to a number. It is written anew when the value
 * becomes other than the one that the typing gave.
 */
function useTyped<Value, Typed>(value: Value, write: () => Typed): [Typed, (typed: Typed, gives: Value) => void] {
  const [last, setLast] = useState<{ readonly typed: Typed; readonly gives: Value } | null>(null);
  return [last !== null && last.gives === value ? last.typed : write(), (typed, gives) => setLast({ typed, gives })];
}

export function NumberField(props: FieldProps<number> & { readonly max?: number; readonly step?: "any" }): VNode {
  const [text, setText] = useTyped(props.value, () => String(props.value));
  const reader = props.step === "any" ? NUMBER : wholeNumber(1, props.max ?? Number.MAX_SAFE_INTEGER);
  const change = (typed: string): void => {
    const value = reader.read(typed) ?? 0;
    setText(typed, value);
    props.onChange(value);
  };
  return (
    <Frame {...props} required>
      {(attributes) => <ReadInput {...attributes} reader={reader} text={text} onInput={change} />}
    </Frame>
  );
}

/** A whole number, or null while it is empty. */
export function LimitField(props: FieldProps<number | null> & { readonly max: number }): VNode {
  const [text, setText] = useState(String(props.value ?? ""));
  const reader = wholeNumber(1, props.max);
  const change = (typed: string): void => {
    setText(typed);
    props.onChange(reader.read(typed));
  };
  return (
    <Frame {...props}>
      {(attributes) => (
        <ReadInput {...attributes} reader={reader} text={text} placeholder="No limit" onInput={change} />
      )}
    </Frame>
  );
}

/** A bare number is in the unit that is chosen beside it. */
function durationReader(unitMs: number): Reader<number> {
  return {
    expected: "a number above 0, or a duration such as 90s or 1h30m",
    read(text) {
      const amount = NUMBER.read(text);
      const spanMs = amount === null ? DURATION.read(text) : Math.round(amount * unitMs);
      return spanMs !== null && spanMs > 0 ? spanMs : null;
    },
  };
}

/** Milliseconds, or null while it is empty or holds no duration. */
export function DurationField(props: FieldProps<number | null>): VNode {
  const { label, value, placeholder, disabled, onChange } = props;
  const [typed, setTyped] = useTyped(value, () => {
    const unitMs: number = TIME_UNITS.find(({ ms }) => (value ?? 60_000) % ms === 0)?.ms ?? 1;
    return { amount: value === null ? "" : String(value / unitMs), unitMs };
  });
  const change = (amount: string, unitMs: number): void => {
    const spanMs = durationReader(unitMs).read(amount);
    setTyped({ amount, unitMs }, spanMs);
    onChange(spanMs);
  };
  return (
    <Frame {...props}>
      {(attributes) => (
        <div class="joined">
          <ReadInput
            {...attributes}
            reader={durationReader(typed.unitMs)}
            text={typed.amount}
            placeholder={placeholder}
            onInput={(amount) => change(amount, typed.unitMs)}
          />
          <Select
            aria-label={`Unit of ${label.toLowerCase()}`}
            disabled={disabled || DURATION.read(typed.amount) !== null}
            value={String(typed.unitMs)}
            choices={TIME_UNITS.map(({ ms, name }) => [String(ms), name])}
            onChange={(unitMs) => change(typed.amount, Number(unitMs))}
          />
        </div>
      )}
    </Frame>
  );
}

export function CheckField(props: FieldProps<boolean>): VNode {
  return (
    <Frame {...props} kind="check">
      {(attributes) => (
        <input {...attributes} type="checkbox" checked={props.value} onChange={() => props.onChange(!props.value)} />
      )}
    </Frame>
  );
}

interface SelectProps<Value> extends Partial<ControlAttributes> {
  readonly "aria-label"?: string;
  readonly value: Value;
  readonly choices: Choices<Value>;
  readonly onChange: (value: Value) => void;
}

export function Select<Value extends string>({ choices, onChange, ...attributes }: SelectProps<Value>): VNode {
  return (
    <select {...attributes} onChange={(event) => onChange(event.currentTarget.value as Value)}>
      {choices.map(([value, label]) => (
        <option key={value} value={value}>
          {label}
        </option>
      ))}
    </select>
  );
}

type ChoiceProps<Value> = FieldProps<Value> & { readonly choices: Choices<Value> };

export function SelectField<Value extends string>(props: ChoiceProps<Value>): VNode {
  const { value, choices, onChange } = props;
  return (
    <Frame {...props}>
      {(attributes) => <Select {...attributes} value={value} choices={choices} onChange={onChange} />}
    </Frame>
  );
}

/** Radio buttons, drawn as one control. */
export function Segments<Value extends string>({ label, value, choices, onChange }: ChoiceProps<Value>): VNode {
  const group = useId();
  return (
    <fieldset class="segments" aria-label={label}>
      {choices.map(([choice, text]) => (
        <label key={choice}>
          <input type="radio" name={group} checked={choice === value} onChange={() => onChange(choice)} />
          {text}
        </label>
      ))}
    </fieldset>
  );
}

export function SearchBox({ label, value, placeholder = label, onChange }: FieldProps<string>): VNode {
  return (
    <div class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={placeholder}
        data-shortcut="/"
        spellcheck={false}
        value={value}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </div>
  );
}
