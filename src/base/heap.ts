/** A priority queue: `pop` gives the item that `compare` puts first. */
export class Heap<Item> {
  private readonly items: Item[] = [];

  constructor(private readonly compare: (a: Item, b: Item) => number) {}

  push(item: Item): void {
    const { items, compare } = this;
    let at = items.length;
    while (at > 0) {
      const parent = items[(at - 1) >> 1] as Item;
      if (compare(parent, item) <= 0) break;
      items[at] = parent;
      at = (at - 1) >> 1;
    }
    items[at] = item;
  }

  pop(): Item | undefined {
    const { items, compare } = this;
    const top = items[0];
    const moved = items.pop();
    if (moved === undefined || items.length === 0) return top;
    let at = 0;
    for (let child = 1; child < items.length; child = at * 2 + 1) {
      if (child + 1 < items.length && compare(items[child + 1] as Item, items[child] as Item) < 0) child++;
      if (compare(moved, items[child] as Item) <= 0) break;
      items[at] = items[child] as Item;
      at = child;
    }
    items[at] = moved;
    return top;
  }
}
