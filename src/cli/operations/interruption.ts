import { remark } from "./output.ts";

/** As a shell reports a program that Ctrl-C has ended. */
const EXIT_INTERRUPTED = 130;

/** The first Ctrl-C asks the work to stop, so that it can say how far it came. A second ends the process. */
export async function interruptible<T>(work: (stop: AbortSignal) => Promise<T>): Promise<T> {
  const stopping = new AbortController();
  const interrupt = (): void => {
    if (process.stderr.isTTY) remark(" Stopping. Press Ctrl-C again to leave without the count.");
    process.once("exit", () => {
      process.exitCode = EXIT_INTERRUPTED;
    });
    stopping.abort();
  };
  process.once("SIGINT", interrupt);
  try {
    return await work(stopping.signal);
  } finally {
    process.off("SIGINT", interrupt);
  }
}
