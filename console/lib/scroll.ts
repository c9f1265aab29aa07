/** Back and Forward return to where each page was scrolled, although its content arrives later than the browser waits. */

const MAX_PLACES = 200;
const RESTORE_PATIENCE_MS = 5000;

const places = new Map<string, number>();
history.scrollRestoration = "manual";

/** Tells apart two visits to one address. */
function visitId(): string {
  if (typeof history.state !== "string") history.replaceState(String(Math.random()), "");
  return history.state as string;
}

export function keptScroll(part: string): number {
  return places.get(`${visitId()} ${part}`) ?? 0;
}

export function keepScroll(part: string, topPx: number): void {
  const key = `${visitId()} ${part}`;
  places.delete(key);
  places.set(key, topPx);
  if (places.size > MAX_PLACES) places.delete(places.keys().next().value as string);
}

/** For a page that has just appeared. Gives a function to call when it goes. */
export function followWindowScroll(): () => void {
  const wantedPx = keptScroll("window");
  const deadlineMs = performance.now() + RESTORE_PATIENCE_MS;
  const gone = new AbortController();
  const { signal } = gone;
  let isRestoring = true;
  const restore = (): void => {
    if (!isRestoring || signal.aborted) return;
    scrollTo(0, wantedPx);
    const hasArrived = Math.abs(scrollY - wantedPx) < 1 && (wantedPx === 0 || !document.querySelector("main .loading"));
    isRestoring = !hasArrived && performance.now() < deadlineMs;
    requestAnimationFrame(restore);
  };
  const giveWay = (): void => {
    isRestoring = false;
  };
  for (const type of ["wheel", "pointerdown", "keydown"]) addEventListener(type, giveWay, { signal, passive: true });
  addEventListener("scroll", () => isRestoring || keepScroll("window", scrollY), { signal });
  restore();
  return () => gone.abort();
}
