import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { ReplyOf } from "../../src/api/types.ts";
import { traceLink } from "../history/trace-page.tsx";
import { formatCount } from "../lib/format.ts";
import { useLive } from "../lib/live.ts";
import { entityLink, navigate } from "../lib/route.ts";
import { Dialog, useClose } from "../ui/dialog.tsx";
import { SearchBox } from "../ui/fields.tsx";
import { useSubmission } from "../ui/form.tsx";
import { Icon } from "../ui/icon.tsx";
import { Loaded } from "../ui/states.tsx";
import { moveAmongRows, ROW_OPENER } from "../ui/table.tsx";
import { useSession } from "./session.ts";

export function JumpDialog(): VNode {
  const { api } = useSession();
  const close = useClose();
  const [contains, setContains] = useState("");
  const id = contains.trim();
  const find = (signal?: AbortSignal): Promise<ReplyOf<"listEntities">> =>
    api.call("listEntities", { contains: id, subscriptions: true, sort: "match", top: 8 }, undefined, signal);
  const live = useLive([contains], find, { everyMs: null, keep: true });
  // Enter may come before the answer to the last letter, so it asks for itself.
  const { submit } = useSubmission(async () => {
    const [first] = (await find()).items;
    if (first === undefined && id === "") return null;
    navigate(first === undefined ? traceLink(id) : entityLink(first.path));
    close();
    return null;
  });
  return (
    <Dialog title="Go to">
      <form class="dialog-body jump-list" onKeyDown={moveAmongRows} onSubmit={submit}>
        <SearchBox
          label="Name of a queue, topic, subscription or relay, or any ID"
          value={contains}
          onChange={setContains}
        />
        <Loaded live={live}>
          {({ items: entities, total, warnings }) => (
            <ul>
              {entities.length === 0 && <li class="footnote">Nothing has such a name.</li>}
              {entities.map(({ kind, path }) => (
                <li key={path}>
                  <a class={ROW_OPENER} href={entityLink(path)} onClick={close}>
                    <Icon name={kind} />
                    <span>{path.replace("/Subscriptions/", " / ")}</span>
                    <small>{kind}</small>
                  </a>
                </li>
              ))}
              {id !== "" && (
                <li>
                  <a class={ROW_OPENER} href={traceLink(id)} onClick={close}>
                    <Icon name="history" />
                    <span>{id}</span>
                    <small>trace this ID</small>
                  </a>
                </li>
              )}
              {total > entities.length && (
                <li class="footnote">{formatCount(total - entities.length)} more. Go on typing.</li>
              )}
              {warnings.map((warning) => (
                <li key={warning} class="footnote">
                  {warning}
                </li>
              ))}
            </ul>
          )}
        </Loaded>
      </form>
    </Dialog>
  );
}
