import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";

interface PageProps {
  readonly title: string;
  /** What leads to this page. */
  readonly trail?: ComponentChildren;
  readonly about?: ComponentChildren;
  readonly actions?: ComponentChildren;
  readonly children: ComponentChildren;
}

export function Page({ title, trail, about, actions, children }: PageProps): VNode {
  useEffect(() => {
    document.title = `${title} · Busway`;
  }, [title]);
  return (
    <div class="page">
      <header>
        <div>
          {trail && (
            <nav class="trail" aria-label="Breadcrumb">
              {trail}
            </nav>
          )}
          <h1>{title}</h1>
          {about && <p class="about">{about}</p>}
        </div>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </div>
  );
}
