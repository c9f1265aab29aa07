import type { Clock, Timer } from "../../base/runtime.ts";
import { repeat } from "../../base/scheduling.ts";
import type { NodeRole, Peers } from "./peers.ts";

export const BULLETIN_INTERVAL_MS = 250;

export interface BulletinTopic<News> {
  readonly name: string;
  /** The nodes of this role take no part. */
  readonly except: NodeRole;
  /** Called at each interval, before the others are told. */
  tick?(): void;
  write(): News;
  read(news: News, nodeId: string): void;
}

interface Bulletin<News> {
  readonly from: string;
  readonly news: News;
}

/** Keeps other nodes told of something that changes all the time. A bulletin that is lost is made good by the next. */
export class Bulletins<News> {
  private timer: Timer | null = null;
  /** The nodes that have yet to answer, each with whether there has been news since. */
  private readonly underWay = new Map<string, boolean>();

  constructor(
    private readonly peers: Peers,
    private readonly clock: Clock,
    private readonly topic: BulletinTopic<News>,
  ) {
    peers.handle(topic.name, (payload) => {
      const { from, news } = payload as Bulletin<News>;
      topic.read(news, from);
      return null;
    });
  }

  /** The other nodes that take part. */
  others(): string[] {
    const { peers, topic } = this;
    return peers.nodes().flatMap(({ id, role }) => (role === topic.except || id === peers.self.id ? [] : id));
  }

  /** While it is off, it only listens. */
  turn(isOn: boolean): void {
    if (!isOn) {
      this.timer?.cancel();
      this.timer = null;
      return;
    }
    this.timer ??= repeat(this.clock, BULLETIN_INTERVAL_MS, () => {
      this.topic.tick?.();
      this.tell();
    });
    this.tell();
  }

  /** Without waiting for the interval. */
  tell(nodeIds: readonly string[] = this.others()): void {
    let bulletin: Bulletin<News> | undefined;
    for (const id of nodeIds) {
      const isBusy = this.underWay.has(id);
      this.underWay.set(id, isBusy);
      if (isBusy) continue;
      bulletin ??= { from: this.peers.self.id, news: this.topic.write() };
      this.peers.call(id, this.topic.name, bulletin).then(
        () => this.answered(id),
        () => this.underWay.delete(id),
      );
    }
  }

  private answered(nodeId: string): void {
    const hasNews = this.underWay.get(nodeId);
    this.underWay.delete(nodeId);
    if (hasNews) this.tell([nodeId]);
  }
}
