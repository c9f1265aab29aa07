import { decode } from "./codec/decode.ts";
import { Descriptor } from "./codec/descriptors.ts";
import { type AmqpValue, asDescribed, asItems, asMembers, described, symbolMap } from "./codec/values.ts";
import { type Fields, invalidField } from "./fields.ts";

const SOURCE_FILTER_FIELD = 7;

export const SenderSettleMode = { unsettled: 0, settled: 1, mixed: 2 } as const;
const ReceiverSettleMode = { first: 0, second: 1 } as const;

/** A source, a target or a transaction coordinator. It is kept encoded, which is far smaller. */
export class Terminus {
  readonly address: string | null;
  readonly isCoordinator: boolean;
  private readonly encoded: Buffer;

  constructor(fields: Fields) {
    this.isCoordinator = fields.descriptor === Descriptor.coordinator;
    this.address = this.isCoordinator ? null : fields.text();
    this.encoded = Buffer.from(fields.bytes.subarray(fields.start, fields.end));
  }

  /** The filters that the peer asks of a source. */
  filters(): Map<string, AmqpValue> {
    return asMembers(this.fields()[SOURCE_FILTER_FIELD]);
  }

  asTarget(): AmqpValue {
    return described(this.isCoordinator ? Descriptor.coordinator : Descriptor.target, this.fields());
  }

  /** A source names only the filters that are in force (section 3.5.3). */
  asSource(filters: Readonly<Record<string, AmqpValue>> | undefined): AmqpValue {
    const inForce = filters ? symbolMap(filters) : null;
    const fields = this.fields().map((field, index) => (index === SOURCE_FILTER_FIELD ? inForce : field));
    return described(Descriptor.source, fields);
  }

  private fields(): readonly AmqpValue[] {
    return asItems(asDescribed(decode(this.encoded))?.value) ?? [];
  }
}

export interface Attach {
  readonly name: string;
  readonly handle: number;
  readonly peerIsReceiver: boolean;
  readonly senderSettleMode: number;
  readonly receiverSettleMode: number;
  readonly source: Terminus | null;
  readonly target: Terminus | null;
  readonly initialDeliveryCount: number;
}

export type LinkProperties = ReadonlyMap<string, AmqpValue>;

export function readAttach(fields: Fields): { readonly attach: Attach; readonly properties: LinkProperties } {
  const name = fields.text();
  if (name === null) throw invalidField("name", "a string");
  const handle = fields.requiredUint("handle");
  const peerIsReceiver = fields.boolean();
  const senderSettleMode = fields.uint("snd-settle-mode") ?? SenderSettleMode.mixed;
  if (senderSettleMode > SenderSettleMode.mixed) throw invalidField("snd-settle-mode", "0, 1 or 2");
  const receiverSettleMode = fields.uint("rcv-settle-mode") ?? ReceiverSettleMode.first;
  if (receiverSettleMode > ReceiverSettleMode.second) throw invalidField("rcv-settle-mode", "0 or 1");
  const source = readTerminus(fields.composite());
  const target = readTerminus(fields.composite());
  fields.skip(2);
  const initialDeliveryCount = fields.uint("initial-delivery-count") ?? 0;
  fields.skip(3);
  return {
    attach: {
      name,
      handle,
      peerIsReceiver,
      senderSettleMode,
      receiverSettleMode,
      source,
      target,
      initialDeliveryCount,
    },
    properties: fields.members(),
  };
}

function readTerminus(fields: Fields | null): Terminus | null {
  return fields && new Terminus(fields);
}
