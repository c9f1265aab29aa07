import { once } from "node:events";
import { type AddressInfo, connect, createServer, type Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

const HOST = "127.0.0.1";

/** Stands on loopback before one port, and on request treats the connections through it badly. */
export class TcpProxy {
  port = 0;
  private readonly server = createServer({ noDelay: true }, (socket) => this.accept(socket));
  private readonly sockets = new Set<Socket>();
  private isCut = false;
  private delayMs = 0;

  private constructor(private readonly targetPort: () => number) {}

  static async start(targetPort: () => number) {
    const proxy = new TcpProxy(targetPort);
    await once(proxy.server.listen(0, HOST), "listening");
    proxy.port = (proxy.server.address() as AddressInfo).port;
    return proxy;
  }

  get hasConnections() {
    return this.sockets.size > 0;
  }

  /** Holds bytes back for a moment and then drops them with their connections, so that answers are lost. */
  async cut(durationMs: number) {
    await this.delay(100, 200);
    const mend = this.cutUntilMended();
    await sleep(durationMs);
    mend();
  }

  cutUntilMended() {
    this.isCut = true;
    for (const socket of this.sockets) socket.destroy();
    return () => {
      this.isCut = false;
    };
  }

  async delay(durationMs: number, delayMs: number) {
    this.delayMs = delayMs;
    await sleep(durationMs);
    this.delayMs = 0;
  }

  close() {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }

  private accept(near: Socket) {
    if (this.isCut) return void near.destroy();
    const far = connect({ host: HOST, port: this.targetPort(), noDelay: true });
    this.forward(near, far);
    this.forward(far, near);
  }

  private forward(from: Socket, to: Socket) {
    let last: Promise<unknown> = Promise.resolve();
    const inTurn = (step: () => void) => {
      last = Promise.all([last, this.delayMs > 0 && sleep(this.delayMs)]).then(step);
    };
    this.sockets.add(from);
    from.on("data", (bytes) => inTurn(() => to.writable && to.write(bytes)));
    from.on("error", () => {});
    from.on("close", () => {
      this.sockets.delete(from);
      inTurn(() => to.destroySoon());
    });
  }
}
