/** How long a server has to find an operation that is to stop. Its request may still be on its way. */
const PATIENCE_MS = 5000;
const RETRY_MS = 200;

/**
 * Stops one operation when `wish` is aborted. It asks the server, which then ends the answer with the true count. Only
 * if that fails, as with a server of version 1, does it cut the request.
 */
export class Stopper {
  readonly id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  private readonly cutting = new AbortController();
  private hasEnded = false;

  constructor(
    private readonly wish: AbortSignal,
    private readonly askServer: (id: string, timeout: AbortSignal) => Promise<unknown>,
  ) {
    if (wish.aborted) this.cutting.abort(wish.reason);
    else wish.addEventListener("abort", this.stop);
  }

  /** For the operation's own request. */
  get cut(): AbortSignal {
    return this.cutting.signal;
  }

  end(): void {
    this.hasEnded = true;
    this.wish.removeEventListener("abort", this.stop);
  }

  private readonly stop = async (): Promise<void> => {
    const timeout = AbortSignal.timeout(PATIENCE_MS);
    while (!this.hasEnded && !timeout.aborted) {
      try {
        await this.askServer(this.id, timeout);
        return;
      } catch {
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
    this.cutting.abort(new Error("The server did not confirm the stop, so more may have been done than it reported."));
  };
}
