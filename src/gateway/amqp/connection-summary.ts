/** What an operator is shown of a client. All of its own words are cut short, since it chooses their length. */

import type { Attach, LinkRequest } from "../../amqp/attach.ts";
import { asText } from "../../amqp/codec/values.ts";
import type { PeerOpen } from "../../amqp/connection.ts";
import { excerpt } from "../../model/names.ts";

const RECEIVER_NAME = "com.microsoft:receiver-name";
const LONGEST_DESCRIPTION = 512;

export interface LinkSummary {
  readonly name: string;
  /** What the client is on this link. */
  readonly role: "sender" | "receiver";
  readonly address: string;
  readonly identifier: string | null;
  readonly sessionId: string | null;
  /** It is not open yet, as while it waits for a free session. */
  readonly isWaiting: boolean;
}

/** What a client says of itself when it connects. */
export interface Introduction {
  /** The client library and its version. */
  readonly product: string | null;
  readonly containerId: string | null;
  readonly userAgent: string | null;
}

export interface ConnectionSummary extends Introduction {
  readonly id: string;
  readonly remoteAddress: string;
  readonly remotePort: number;
  readonly secure: boolean;
  /** Null until it has authenticated. */
  readonly namespace: string | null;
  readonly keys: readonly string[];
  readonly openedAtMs: number;
  /** Without those of `$cbs`. */
  readonly links: readonly LinkSummary[];
}

export function introductionOf({ containerId, properties }: PeerOpen): Introduction {
  const product = ["product", "version"].flatMap((name) => asText(properties.get(name)) ?? []).join(" ");
  return {
    product: excerpt(product) || null,
    containerId: shortened(containerId) || null,
    userAgent: shortened(asText(properties.get("user-agent")) ?? "") || null,
  };
}

/** SDKs put their `identifier` option in a property, or give it as the address of their own end of the link. */
export function identifierOf({ peerIsReceiver, source, target }: Attach, request: LinkRequest): string | null {
  const identifier = asText(request.properties.get(RECEIVER_NAME)) ?? (peerIsReceiver ? target : source)?.address;
  return identifier ? shortened(identifier) : null;
}

export function shortened(text: string): string {
  return text.length > LONGEST_DESCRIPTION ? `${text.slice(0, LONGEST_DESCRIPTION)}…` : text;
}
