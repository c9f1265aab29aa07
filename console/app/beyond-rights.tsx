import type { VNode } from "preact";
import { linkTo } from "../lib/route.ts";
import { Empty } from "../ui/states.tsx";

/** For a link that somebody with more rights has passed on. */
export function BeyondRights(): VNode {
  return (
    <Empty
      icon="lock"
      title="Your rights do not reach this page"
      action={<a href={linkTo(["entities"])}>See your entities</a>}
    >
      Whoever manages this namespace can give you a key or a role that does.
    </Empty>
  );
}
