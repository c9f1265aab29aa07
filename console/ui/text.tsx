/** Small ways to show a value. */

import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { describeError } from "../lib/errors.ts";
import { copyText } from "../lib/files.ts";
import { formatCount, formatMoment, formatRelative } from "../lib/format.ts";
import { Button } from "./button.tsx";
import { toast } from "./toasts.tsx";

export type Tone = "good" | "info" | "warning" | "bad";

export function Badge({ tone, children }: { readonly tone?: Tone; readonly children: ComponentChildren }): VNode {
  return (
    <span class="badge" data-tone={tone}>
      {children}
    </span>
  );
}

/** Zeros fade, so that the eye goes to what is there. Null is a count that is not known. */
export function Count({ of, tone }: { readonly of: number | null | undefined; readonly tone?: Tone }): VNode {
  if (!of) return <span class="faint">{of === 0 ? "0" : "–"}</span>;
  return (
    <span class="toned" data-tone={tone}>
      {formatCount(of)}
    </span>
  );
}

export function Time({ atMs, nowMs = Date.now() }: { readonly atMs: number; readonly nowMs?: number }): VNode {
  return <time title={formatMoment(atMs)}>{formatRelative(atMs, nowMs)}</time>;
}

export type Fact = readonly [name: string, value: ComponentChildren];

/** Those without a value are left out. */
export function Facts({ facts }: { readonly facts: readonly Fact[] }): VNode {
  return (
    <dl class="facts">
      {facts
        .filter(([, value]) => value !== undefined && value !== null)
        .map(([name, value]) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export function CopyButton({ what, text }: { readonly what: string; readonly text: string }): VNode {
  const copy = (): Promise<void> =>
    copyText(text).then(
      () => toast(`Copied the ${what}`),
      (error: unknown) => toast(describeError(error), "warning"),
    );
  return <Button icon="copy" label={`Copy the ${what}`} onClick={copy} />;
}

/** A connection string, with its key hidden until asked for. */
export function Secret({ what, text }: { readonly what: string; readonly text: string }): VNode {
  const [isShown, setShown] = useState(false);
  return (
    <div class="secret">
      <code>{isShown ? text : text.replace(/(SharedAccessKey=)[^;]*/, "$1••••••••")}</code>
      <Button icon="eye" label={`${isShown ? "Hide" : "Show"} the ${what}`} onClick={() => setShown(!isShown)} />
      <CopyButton what={what} text={text} />
    </div>
  );
}
