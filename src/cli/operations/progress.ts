import type { Done, Progress } from "../../gateway/operations/api-types.ts";

const CLEAR_LINE = "\r\x1b[K";
const REDRAW_MS = 100;

type Event = Progress | Done | { readonly type: "message" | "group" };

/** Reads a long operation to its end, with a line of progress on a terminal. Ctrl-C ends the process, and so the operation. */
export async function follow<Each extends Event>(
  events: AsyncIterable<Each>,
  take: (event: Exclude<Each, Progress | Done>) => unknown = () => {},
): Promise<Omit<Done, "type">> {
  let tally = { scanned: 0, matched: 0, changed: 0, total: 0 };
  let drawnAtMs = Date.now();
  let isShown = false;
  const erase = (): void => {
    if (isShown) process.stderr.write(CLEAR_LINE);
    isShown = false;
  };
  try {
    for await (const event of events) {
      if (event.type !== "progress" && event.type !== "done") {
        erase();
        await take(event as Exclude<Each, Progress | Done>);
        continue;
      }
      const { scanned, matched, changed, total } = event as Progress | Done;
      tally = { scanned, matched, changed, total };
      if (!process.stderr.isTTY || Date.now() - drawnAtMs < REDRAW_MS) continue;
      process.stderr.write(`${CLEAR_LINE}${scanned} of about ${total} read, ${matched} selected, ${changed} changed `);
      drawnAtMs = Date.now();
      isShown = true;
    }
    return tally;
  } finally {
    erase();
  }
}
