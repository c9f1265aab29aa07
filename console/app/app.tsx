import type { VNode } from "preact";
import { useErrorBoundary, useLayoutEffect } from "preact/hooks";
import { describeError, isRefusal } from "../lib/errors.ts";
import { useLive } from "../lib/live.ts";
import { linkTo, route } from "../lib/route.ts";
import { followWindowScroll } from "../lib/scroll.ts";
import { useStore } from "../lib/store.ts";
import { Button } from "../ui/button.tsx";
import { closeDialogs, DialogHost } from "../ui/dialog.tsx";
import { Empty, Loading } from "../ui/states.tsx";
import { ToastHost } from "../ui/toasts.tsx";
import { storedToken } from "./credentials.ts";
import { pageAt } from "./sections.tsx";
import { openSession, SessionContext, useSession } from "./session.ts";
import { Sidebar } from "./sidebar.tsx";
import { SignIn } from "./sign-in.tsx";
import { StaleNotice } from "./stale-notice.tsx";

/** Asking again notices a key that was revoked, a clock that was advanced and a server that has gone. */
const SESSION_CHECK_MS = 5000;

export function App(): VNode {
  const { segments, namespace } = useStore(route);
  const hasToken = useStore(storedToken) !== null;
  const { value: session, error } = useLive([hasToken, namespace], () => openSession(namespace), {
    everyMs: SESSION_CHECK_MS,
  });

  if (session !== undefined && "offer" in session) return <SignIn {...session} />;
  if (isRefusal(error, "entityNotFound")) {
    const way = <a href={linkTo(["namespaces"], null)}>See all namespaces</a>;
    return (
      <Empty icon="namespaces" title="No such namespace" action={way}>
        {describeError(error)}
      </Empty>
    );
  }
  if (session === undefined && error === undefined) return <Loading />;
  if (session === undefined) {
    return (
      <Empty icon="warning" title="Busway cannot be reached">
        {describeError(error)} This page keeps trying.
      </Empty>
    );
  }
  return (
    <SessionContext.Provider value={session}>
      <div class="shell">
        <Sidebar section={segments[0] ?? "entities"} />
        <Content key={segments.slice(0, 2).join("/")} segments={segments} />
      </div>
      <DialogHost />
      <ToastHost />
    </SessionContext.Provider>
  );
}

function Content({ segments }: { readonly segments: readonly string[] }): VNode {
  const { may } = useSession();
  const [crash] = useErrorBoundary((error) => reportError(error));
  // On a new page, the keyboard starts at its content and not in the sidebar.
  useLayoutEffect(() => {
    document.querySelector("main")?.focus({ preventScroll: true });
    return closeDialogs;
  }, []);
  useLayoutEffect(followWindowScroll, []);
  return (
    <main tabIndex={-1}>
      <StaleNotice />
      {crash === undefined ? (
        pageAt(segments, may)
      ) : (
        <Empty
          icon="warning"
          title="This page broke"
          action={<Button onClick={() => location.reload()}>Reload</Button>}
        >
          {String(crash)}
        </Empty>
      )}
    </main>
  );
}
