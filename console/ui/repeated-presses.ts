/**
 * The second half of a double click, or a key that is held down, was aimed at what stood there at first. This drops it
 * if `scene` has changed since, so that it cannot answer a question unread or stop what it has just begun.
 */
export function dropRepeatedPresses(scene: () => unknown): void {
  let aimedAt: unknown;
  const judge = (event: Event, isRepeat: boolean): void => {
    if (!isRepeat) aimedAt = scene();
    if (aimedAt === scene()) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  addEventListener("mousedown", (event) => judge(event, event.detail > 1), true);
  addEventListener("click", (event) => judge(event, event.detail > 1), true);
  addEventListener("keydown", (event) => judge(event, event.repeat), true);
}
