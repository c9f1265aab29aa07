import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { CheckField, CodeField, DurationField, TextField } from "../ui/fields.tsx";
import { TypedValues } from "../ui/typed-values.tsx";
import { type Draft, PROPERTY_TYPES, TEXT_FIELD_NAMES, TEXT_FIELDS, type TextFieldName } from "./draft.ts";

interface DraftProps {
  readonly draft: Draft;
  readonly onChange: (draft: Draft) => void;
}

interface MessageFieldsProps extends DraftProps {
  /** Filters never read the body, so the rule tester has none. */
  readonly hasBody: boolean;
  readonly needsSession?: boolean;
}

export function MessageFields({ draft, onChange, hasBody, needsSession }: MessageFieldsProps): VNode {
  const prominent: readonly TextFieldName[] = ["subject", needsSession ? "sessionId" : "correlationId"];
  const field = (name: TextFieldName): VNode => (
    <TextField
      key={name}
      label={TEXT_FIELDS[name]}
      required={needsSession && name === "sessionId"}
      value={draft[name] ?? ""}
      onChange={(text) => onChange({ ...draft, [name]: text || undefined })}
    />
  );
  return (
    <>
      {hasBody && (
        <CodeField
          label={draft.bodyEncoding === "base64" ? "Body, in base64" : "Body"}
          hint={hintFor(draft)}
          rows={8}
          value={draft.body}
          onChange={(body) => onChange({ ...draft, body })}
        />
      )}
      <div class="fields">{prominent.map(field)}</div>
      <TypedValues
        label="Application properties"
        noun="Property"
        types={PROPERTY_TYPES}
        rows={draft.properties}
        onChange={(properties) => onChange({ ...draft, properties })}
      />
      <details>
        <summary>More fields</summary>
        <div class="fields">
          {TEXT_FIELD_NAMES.filter((name) => !prominent.includes(name)).map(field)}
          <DurationField
            label="Time to live"
            placeholder="No limit"
            value={draft.timeToLiveMs ?? null}
            onChange={(timeToLiveMs) => onChange({ ...draft, timeToLiveMs: timeToLiveMs ?? undefined })}
          />
          <ScheduleField draft={draft} onChange={onChange} />
          {hasBody && (
            <CheckField
              label="The body is bytes, written in base64"
              value={draft.bodyEncoding === "base64"}
              onChange={(isBytes) => onChange({ ...draft, bodyEncoding: isBytes ? "base64" : undefined })}
            />
          )}
        </div>
      </details>
    </>
  );
}

function hintFor({ body, bodyKind }: Draft): string | undefined {
  const hints = [
    bodyKind && `It stays an AMQP ${bodyKind}, and its parts keep their types.`,
    body.includes("\r\n") && "Its CRLF line ends are kept.",
  ];
  return hints.filter(Boolean).join(" ") || undefined;
}

/** As a `datetime-local` input takes it. */
function localTime(atMs: number | undefined): string {
  if (atMs === undefined) return "";
  return new Date(atMs - new Date(atMs).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
}

function ScheduleField({ draft, onChange }: DraftProps): VNode {
  const [text, setText] = useState(localTime(draft.scheduledAtMs));
  const change = (typed: string): void => {
    setText(typed);
    onChange({ ...draft, scheduledAtMs: typed === "" ? undefined : Date.parse(typed) });
  };
  return <TextField label="Schedule for" type="datetime-local" value={text} onChange={change} />;
}
