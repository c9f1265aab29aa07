import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { useSession } from "../app/session.ts";
import { formatCount, plural } from "../lib/format.ts";
import { useLive, useSettled } from "../lib/live.ts";
import { type Draft, EMPTY_DRAFT, messageOf } from "../messages/draft.ts";
import { MessageFields } from "../messages/message-fields.tsx";
import { CodeField } from "../ui/fields.tsx";
import { Loaded } from "../ui/states.tsx";
import { ExplainedRule } from "./explanation.tsx";

const MAX_RULES_SHOWN = 100;
const WHEN_CHANGED = { everyMs: null, keep: true };

/** `path` is a topic or one subscription. Nothing is sent. */
export function RuleTester({ path, start = EMPTY_DRAFT }: { readonly path: string; readonly start?: Draft }): VNode {
  const [draft, setDraft] = useState<Draft>({ ...start, body: "" });
  const [expression, setExpression] = useState("");
  const settledDraft = useSettled(draft);
  const settledExpression = useSettled(expression.trim());
  return (
    <div class="tester">
      <section class="card padded" aria-label="The message to test">
        <p class="about">Describe a message, and see which rules select it. Nothing is sent.</p>
        <MessageFields hasBody={false} draft={draft} onChange={setDraft} />
        <CodeField
          label="Also try a SQL filter"
          placeholder="region = 'eu' AND total > 100"
          rows={2}
          value={expression}
          onChange={setExpression}
        />
      </section>
      <div class="stack">
        {settledExpression !== "" && <TrialFilter draft={settledDraft} expression={settledExpression} />}
        <OwnRules path={path} draft={settledDraft} />
      </div>
    </div>
  );
}

function TrialFilter({ draft, expression }: { readonly draft: Draft; readonly expression: string }): VNode {
  const { api } = useSession();
  const rule = { filter: { kind: "sql", expression } } as const;
  const live = useLive(
    [draft, expression],
    async () => api.call("testRule", {}, { rule, message: messageOf(draft) }),
    WHEN_CHANGED,
  );
  return (
    <Loaded live={live}>{(explanation) => <ExplainedRule title="Your filter" explanation={explanation} />}</Loaded>
  );
}

function OwnRules({ path, draft }: { readonly path: string; readonly draft: Draft }): VNode {
  const { api } = useSession();
  const live = useLive(
    [draft],
    async () => api.call("testRouting", { path }, { message: messageOf(draft) }),
    WHEN_CHANGED,
  );
  return (
    <Loaded live={live}>
      {({ items, truncated }) => {
        const matching = items.filter(({ explanation }) => explanation.outcome === "true");
        const others = items.filter(({ explanation }) => explanation.outcome !== "true");
        return (
          <>
            <p class="about" aria-live="polite">
              Selected by {formatCount(matching.length)} of {truncated && "the first "}
              {plural(items.length, "rule")}.{items.length > MAX_RULES_SHOWN && ` ${MAX_RULES_SHOWN} are shown.`}
            </p>
            {[...matching, ...others].slice(0, MAX_RULES_SHOWN).map(({ subscription, rule, explanation }) => {
              const title = `${subscription} / ${rule.name}`;
              return <ExplainedRule key={title} title={title} explanation={explanation} />;
            })}
          </>
        );
      }}
    </Loaded>
  );
}
