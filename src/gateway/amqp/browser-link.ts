import assert from "node:assert/strict";
import type { LinkRequest } from "../../amqp/attach.ts";
import type { Writer } from "../../amqp/codec/writer.ts";
import { type PeerOutcome, rejected } from "../../amqp/delivery-state.ts";
import { Condition } from "../../amqp/errors.ts";
import { OutgoingDelivery, type OutgoingHandler, type OutgoingLink } from "../../amqp/outgoing-link.ts";
import { TO_PEEK } from "../../auth/rights.ts";
import type { Timer } from "../../base/runtime.ts";
import type { Browser } from "../../entity-client/index.ts";
import { writeDelivery } from "../../message/index.ts";
import type { StoredMessage } from "../../model/commands.ts";
import { RefusalError } from "../../model/errors.ts";
import { type Located, sequenceNumberOf } from "../../model/partitioning.ts";
import type { Address } from "../../model/paths.ts";
import type { ClientContext } from "./context.ts";
import { ENTITY_DELETED } from "./errors.ts";
import { sessionFilterInForce, sessionFilterOf, sourceTermsOf } from "./link-terms.ts";
import { confirmationOf } from "./outcomes.ts";

/** How often a browser that has seen everything, and still has credit, looks for new messages. */
const LOOK_AGAIN_MS = 1_000;

const UNCHANGEABLE = rejected({
  condition: Condition.notAllowed,
  description: "The message is a copy, because the link's distribution-mode is copy. It cannot be changed.",
});

/** A receiver with `distribution-mode: copy`, as a JMS QueueBrowser is. It takes no locks, not even a session's. */
export async function attachBrowser(
  client: ClientContext,
  link: OutgoingLink,
  address: Address,
  request: LinkRequest,
): Promise<void> {
  const namespace = client.access.guard(link, address, TO_PEEK);
  const filter = sessionFilterOf(request);
  const sessionId = filter?.sessionId ?? null;
  if (filter !== null && sessionId === null) {
    throw new RefusalError("notAllowed", "With the distribution-mode copy, a session filter must name its session.");
  }
  const source = await client.front.entities.openSource(namespace, address, filter === null ? "either" : true);
  const handler = new BrowserLink(client, link, source.browse(sessionId), address.path);
  const inForce = filter !== null && sessionId !== null && sessionFilterInForce(filter, sessionId);
  link.accept(handler, { source: { ...sourceTermsOf(request), ...inForce } });
}

class BrowserLink implements OutgoingHandler {
  private isReading = false;
  private isDraining = false;
  private nextLook: Timer | null = null;

  constructor(
    private readonly client: ClientContext,
    private readonly link: OutgoingLink,
    private readonly browser: Browser,
    private readonly path: string,
  ) {
    link.onClose(() => {
      this.nextLook?.cancel();
      browser.close();
    });
  }

  roomChanged(): void {
    if (this.isReading) return;
    this.isReading = true;
    this.nextLook?.cancel();
    this.read().catch((error: unknown) => {
      const isDeleted = error instanceof RefusalError && error.kind === "entityNotFound";
      this.link.close(isDeleted ? ENTITY_DELETED : this.client.log.failed("browse", this.path, error));
    });
  }

  drain(): void {
    this.isDraining = true;
    this.roomChanged();
  }

  private async read(): Promise<void> {
    const { link, client } = this;
    let hasSeenAll = false;
    while (link.isOpen && link.room > 0 && !link.isBackedUp && !hasSeenAll && !client.receivers.areStopped) {
      const wasDraining = this.isDraining;
      const page = await this.browser.next(link.room);
      for (const message of page) link.send(new CopyDelivery(link, message));
      // A drain that came meanwhile must find all that was sent before it.
      hasSeenAll = page.length === 0 && wasDraining === this.isDraining;
    }
    if (this.isDraining && (hasSeenAll || link.room === 0)) {
      this.isDraining = false;
      link.finishDrain();
    }
    this.isReading = false;
    if (link.isOpen && link.room > 0 && hasSeenAll) {
      this.nextLook = client.front.runtime.steadyClock.after(LOOK_AGAIN_MS, () => this.roomChanged());
    }
  }
}

class CopyDelivery extends OutgoingDelivery {
  private readonly tag: string;
  private message: Located<StoredMessage> | null;

  constructor(link: OutgoingLink, message: Located<StoredMessage>) {
    super(link);
    this.tag = sequenceNumberOf(message).toString(36);
    this.message = message;
  }

  writeTag(writer: Writer): void {
    writer.binary(Buffer.from(this.tag));
  }

  writeMessage(writer: Writer): Buffer {
    const { message } = this;
    assert(message !== null, "a delivery is written once");
    this.message = null;
    return writeDelivery(writer, message, { fragment: message.fragment, lockToken: null, showsState: false });
  }

  undelivered(): void {}

  decided(outcome: PeerOutcome): void {
    const changesNothing = outcome.kind === "accepted" || outcome.kind === "released";
    this.answer(changesNothing ? confirmationOf(outcome) : UNCHANGEABLE, true);
  }
}
