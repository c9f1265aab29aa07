import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ReplyOf, Session } from "../../src/api/types.ts";
import { Holder } from "../access/holder.tsx";
import { useSession } from "../app/session.ts";
import { plural } from "../lib/format.ts";
import { type Live, useLive } from "../lib/live.ts";
import { CheckField, type Choices, CodeField, Segments, TextField } from "../ui/fields.tsx";
import { FormDialog } from "../ui/form.tsx";
import { Loaded, Notice } from "../ui/states.tsx";

interface SessionProps {
  readonly path: string;
  readonly session: Session;
}

type State = ReplyOf<"getSessionState">["state"];
type StateChoice = "keep" | "clear" | "replace";

const STATE_CHOICES: Choices<StateChoice> = [
  ["keep", "Keep state"],
  ["clear", "Clear state"],
  ["replace", "Replace state"],
];

function useStoredState({ path, session: { sessionId } }: SessionProps): Live<{ state: State }> {
  const { api } = useSession();
  return useLive([], () => api.call("getSessionState", { path, sessionId }), { everyMs: null });
}

interface StateFieldProps {
  readonly live: Live<{ state: State }>;
  /** Null until something is typed. */
  readonly edited: State;
  readonly onChange: (state: State) => void;
}

function StateField({ live, edited, onChange }: StateFieldProps): VNode {
  return (
    <Loaded live={live}>
      {({ state }) => (
        <CodeField
          label={(edited ?? state)?.bodyEncoding === "base64" ? "State, in base64" : "State"}
          hint="Leave it empty to clear the state."
          rows={6}
          value={(edited ?? state)?.body ?? ""}
          onChange={(body) => onChange({ ...(edited ?? state), body })}
        />
      )}
    </Loaded>
  );
}

function describeRelease({ takenFrom }: ReplyOf<"releaseSession">): string {
  return takenFrom === null ? "Nobody held the session" : `Took the session from ${takenFrom.holder}`;
}

/** A state never changes under a receiver, so that of a held session is replaced by releasing it. */
export function StateDialog(props: SessionProps): VNode {
  const { api, may } = useSession();
  const isReadOnly = !may("setSessionState", props.path);
  const { sessionId, lock } = props.session;
  const live = useStoredState(props);
  const [edited, setEdited] = useState<State>(null);
  const save = async (): Promise<string> => {
    const [at, state] = [{ path: props.path, sessionId }, edited?.body ? edited : null];
    const verb = state === null ? "Cleared" : "Saved";
    if (lock !== null) return `${describeRelease(await api.call("releaseSession", at, { state }))}. ${verb} its state`;
    await api.call("setSessionState", at, { state });
    return `${verb} the session's state`;
  };
  return (
    <FormDialog
      title={`State of ${sessionId}`}
      shape="wide"
      verb={lock === null ? "Replace state" : "Release and replace state"}
      isDestructive={lock !== null}
      isReady={edited !== null}
      isReadOnly={isReadOnly}
      action={save}
    >
      {lock && !isReadOnly && (
        <Notice>
          <Holder lock={lock} /> holds this session, and loses its lock if you replace the state.
        </Notice>
      )}
      <StateField live={live} edited={edited} onChange={setEdited} />
    </FormDialog>
  );
}

export function ReleaseDialog(props: SessionProps): VNode {
  const { api } = useSession();
  const { sessionId, lock, stateBytes } = props.session;
  const live = useStoredState(props);
  const [choice, setChoice] = useState<StateChoice>("keep");
  const [edited, setEdited] = useState<State>(null);
  const [deadLetter, setDeadLetter] = useState(false);
  const [reason, setReason] = useState("");
  const release = async (): Promise<string> => {
    const state = { keep: undefined, clear: null, replace: edited?.body ? edited : null }[choice];
    const deadLetterReason = (deadLetter && reason.trim()) || undefined;
    const at = { path: props.path, sessionId };
    const released = await api.call("releaseSession", at, { state, deadLetter, deadLetterReason });
    const outcomes = [
      describeRelease(released),
      state !== undefined && `${state === null ? "Cleared" : "Replaced"} its state`,
      deadLetter && `Dead-lettered ${plural(released.deadLettered, "message")}`,
    ];
    return outcomes.filter(Boolean).join(". ");
  };
  const changesSomething = choice !== "keep" || deadLetter;
  return (
    <FormDialog
      title={`Release ${sessionId}?`}
      shape="wide"
      verb="Release"
      isDestructive
      isReady={(lock !== null || changesSomething) && (choice !== "replace" || edited !== null)}
      action={release}
    >
      <p>
        {lock === null ? "Any receiver that has taken it by then" : <Holder lock={lock} />} loses its lock. What you
        choose below happens at the same moment, before any receiver can accept the session again.
      </p>
      <div>
        <Segments
          label="Its state"
          value={choice}
          choices={STATE_CHOICES.filter(([each]) => each !== "clear" || stateBytes !== null)}
          onChange={setChoice}
        />
      </div>
      {choice === "replace" && <StateField live={live} edited={edited} onChange={setEdited} />}
      <CheckField
        label="Dead-letter its messages"
        hint="Active, locked and deferred ones. Otherwise unsettled messages come again, with no delivery counted."
        value={deadLetter}
        onChange={setDeadLetter}
      />
      {deadLetter && (
        <TextField label="Reason" placeholder="DeadLetteredByOperator" value={reason} onChange={setReason} />
      )}
      {lock !== null && !changesSomething && (
        <Notice>A worker that asks for the next session may get this one again at once, just as it is.</Notice>
      )}
    </FormDialog>
  );
}
