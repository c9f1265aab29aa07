import { createWebSocketStream, WebSocketServer } from "ws";
import type { StreamFront, UpgradeExchange, UpgradeFront } from "../../model/fronts.ts";

const SUBPROTOCOLS = ["amqp", "AMQPWSB10"];

/** Clients put one frame or one write in a message, and a message is held whole before it is passed on. */
const MAX_MESSAGE_BYTES = 4 * 1024 * 1024;

/** Turns the messages of a WebSocket into the byte stream that AMQP expects. */
export class AmqpWebSockets implements UpgradeFront {
  private readonly server = new WebSocketServer({
    noServer: true,
    clientTracking: false,
    maxPayload: MAX_MESSAGE_BYTES,
    handleProtocols: (offered: Set<string>): string | false => SUBPROTOCOLS.find((name) => offered.has(name)) ?? false,
  });

  constructor(private readonly amqp: StreamFront) {}

  upgrade({ request, socket, head, context }: UpgradeExchange): void {
    this.server.handleUpgrade(request, socket, head, (webSocket) => {
      const stream = createWebSocketStream(webSocket);
      // The front learns of a failure from the close that follows it.
      stream.on("error", () => {}).once("end", () => stream.end());
      this.amqp.accept(stream, context);
    });
  }
}
