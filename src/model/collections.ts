/** The AMQP layer imports nothing, so what it shares with the other parts lives there and reaches them through here. */

export { SerialMap } from "../amqp/serial-map.ts";
export { SpareBuffers } from "../amqp/spare-buffers.ts";
