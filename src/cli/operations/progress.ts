import type { Done, Progress, Steps, Stopped } from "../../api/types.ts";
import { plural, remark } from "./output.ts";

const CLEAR_LINE = "\r\x1b[K";
const REDRAW_MS = 100;

type Tally = Progress | Done | Stopped;
type Event = Tally | { readonly type: "message" | "group" | "duplicate" };

/** A line on a terminal that is written over. Work that ends at once never shows it. */
export class ProgressLine {
  private drawnAtMs = Date.now();
  private isShown = false;

  draw(text: string): void {
    if (!process.stderr.isTTY || Date.now() - this.drawnAtMs < REDRAW_MS) return;
    process.stderr.write(`${CLEAR_LINE}${text} `);
    this.drawnAtMs = Date.now();
    this.isShown = true;
  }

  erase(): void {
    if (this.isShown) process.stderr.write(CLEAR_LINE);
    this.isShown = false;
  }
}

function isTally<Each extends Event>(event: Each): event is Extract<Each, Tally> {
  return event.type === "progress" || event.type === "done" || event.type === "stopped";
}

/** Reads a long operation to its end, with a line of progress on a terminal. Gives the last tally. */
export async function follow<Each extends Event>(
  events: AsyncIterable<Each>,
  take: (event: Exclude<Each, Tally>) => unknown = () => {},
): Promise<Extract<Each, Tally>> {
  let last: Extract<Each, Tally> | undefined;
  const line = new ProgressLine();
  try {
    for await (const event of events) {
      if (isTally(event)) {
        last = event;
        line.draw(`${last.scanned} of about ${last.total} read, ${last.matched} selected, ${last.changed} changed`);
      } else {
        line.erase();
        await take(event as Exclude<Each, Tally>);
      }
    }
    return last as Extract<Each, Tally>;
  } catch (error) {
    line.erase();
    if (last?.changed) remark(`At least ${plural(last.changed, "message")} had been dealt with when it failed.`);
    throw error;
  } finally {
    line.erase();
  }
}

/** The same for work on entities. */
export function withSteps<T>(work: (onProgress: (steps: Steps) => void) => Promise<T>): Promise<T> {
  const line = new ProgressLine();
  return work(({ finished, total }) => line.draw(`${finished} of about ${total} entities`)).finally(() => line.erase());
}
