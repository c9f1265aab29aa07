package main

import (
	"errors"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
)

var queueScenarios = []scenario{
	{"send-and-complete", func(b *bus) {
		q := b.plainQueue()
		q.send("a", "b", "c")
		messages := q.consume(3)
		hasBodies(messages, "a", "b", "c")
		for index, message := range messages {
			equal(*message.SequenceNumber, int64(index+1))
			equal(message.DeliveryCount, 1)
			expect(message.LockedUntil.After(*message.EnqueuedTime), "locked until %v", message.LockedUntil)
		}
		hasBodies(q.peek())
	}},

	{"batch", func(b *bus) {
		q := b.plainQueue()
		batch := must(q.sender.NewMessageBatch(b, nil))
		var sent []string
		for _, number := range numbered(1000) {
			text := number + strings.Repeat("x", 5000)
			err := batch.AddMessage(message(text), nil)
			if errors.Is(err, sb.ErrMessageTooLarge) {
				break
			}
			succeed(err)
			sent = append(sent, text)
		}
		expect(len(sent) > 40 && len(sent) < 1000, "a full batch held %d", len(sent))
		succeed(q.sender.SendMessageBatch(b, batch, nil))
		hasBodies(q.consume(len(sent)), sent...)
	}},

	{"receive-and-delete", func(b *bus) {
		q := b.plainQueue()
		q.send("a", "b", "c")
		receiver := must(q.open(&sb.ReceiverOptions{ReceiveMode: sb.ReceiveModeReceiveAndDelete}))
		hasBodies(take(b, receiver, 2), "a", "b")
		hasBodies(q.peek(), "c")
	}},

	{"abandon", func(b *bus) {
		q := b.plainQueue()
		q.send("a", "b")
		receiver := q.receiver()
		first := takeOne(b, receiver)
		succeed(receiver.AbandonMessage(b, first, &sb.AbandonMessageOptions{PropertiesToModify: map[string]any{"try": "2"}}))
		again := takeOne(b, receiver)
		equal(string(again.Body), "a")
		equal(again.DeliveryCount, 2)
		equal(again.ApplicationProperties["try"], "2")
		expect(again.LockToken != first.LockToken, "the lock token was used again")
	}},

	{"defer", func(b *bus) {
		q := b.plainQueue()
		q.send("later", "now")
		receiver := q.receiver()
		first := takeOne(b, receiver)
		succeed(receiver.DeferMessage(b, first, nil))
		hasBodies(q.consume(1), "now")
		equal(q.peek()[0].State, sb.MessageStateDeferred)
		deferred := must(receiver.ReceiveDeferredMessages(b, []int64{*first.SequenceNumber}, nil))
		hasBodies(deferred, "later")
		succeed(receiver.CompleteMessage(b, deferred[0], nil))
		hasBodies(q.peek())
	}},

	{"dead-letter", func(b *bus) {
		q := b.plainQueue()
		q.send("explained", "unexplained")
		receiver := q.receiver()
		messages := take(b, receiver, 2)
		options := &sb.DeadLetterOptions{Reason: to.Ptr("Invalid"), ErrorDescription: to.Ptr("No address")}
		succeed(receiver.DeadLetterMessage(b, messages[0], options))
		succeed(receiver.DeadLetterMessage(b, messages[1], nil))
		dead := q.deadLetters().consume(2)
		hasBodies(dead, "explained", "unexplained")
		equal(*dead[0].DeadLetterReason, "Invalid")
		equal(*dead[0].DeadLetterErrorDescription, "No address")
		equal(*dead[1].DeadLetterReason, "")
		hasBodies(q.peek())
	}},

	{"delivery-limit", func(b *bus) {
		q := b.queue(admin.QueueProperties{MaxDeliveryCount: to.Ptr[int32](3)})
		q.send("poison")
		receiver := q.receiver()
		for count := range uint32(3) {
			message := takeOne(b, receiver)
			equal(message.DeliveryCount, count+1)
			succeed(receiver.AbandonMessage(b, message, nil))
		}
		equal(*q.deadLetters().consume(1)[0].DeadLetterReason, "MaxDeliveryCountExceeded")
	}},

	{"peek", func(b *bus) {
		q := b.plainQueue()
		q.send("a", "b", "c")
		receiver := q.receiver()
		hasBodies(must(receiver.PeekMessages(b, 2, nil)), "a", "b")
		hasBodies(must(receiver.PeekMessages(b, 2, nil)), "c")
		hasBodies(must(receiver.PeekMessages(b, 2, nil)))
		hasBodies(must(receiver.PeekMessages(b, 1, &sb.PeekMessagesOptions{FromSequenceNumber: to.Ptr[int64](2)})), "b")
		equal(takeOne(b, receiver).DeliveryCount, 1)
	}},
}
