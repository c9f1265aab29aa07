/** What stands in for content that is on its way, absent or refused. */

import type { ComponentChildren, VNode } from "preact";
import { describeError } from "../lib/errors.ts";
import type { Live } from "../lib/live.ts";
import { Icon, type IconName } from "./icon.tsx";

interface EmptyProps {
  readonly icon: IconName;
  readonly title: string;
  readonly action?: ComponentChildren;
  readonly children?: ComponentChildren;
}

export function Empty({ icon, title, action, children }: EmptyProps): VNode {
  return (
    <div class="empty">
      <span class="emblem">
        <Icon name={icon} />
      </span>
      <h3>{title}</h3>
      <p>{children}</p>
      {action}
    </div>
  );
}

export function Problem({ error }: { readonly error: unknown }): VNode | null {
  if (error === undefined) return null;
  return (
    <p class="notice" data-tone="bad" role="alert">
      <Icon name="warning" />
      <span>{describeError(error)}</span>
    </p>
  );
}

export function Notice({ children }: { readonly children: ComponentChildren }): VNode {
  return (
    <p class="notice" data-tone="warning">
      <Icon name="warning" />
      <span>{children}</span>
    </p>
  );
}

export function Loading(): VNode {
  return <div class="loading" role="progressbar" aria-label="Loading" />;
}

interface LoadedProps<Value> {
  readonly live: Live<Value>;
  readonly children: (value: Value) => ComponentChildren;
}

export function Loaded<Value>({ live: { value, error }, children }: LoadedProps<Value>): VNode {
  return (
    <>
      <Problem error={error} />
      {value === undefined ? error === undefined && <Loading /> : children(value)}
    </>
  );
}
