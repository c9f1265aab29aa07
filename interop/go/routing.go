package main

import (
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
)

// The administration client passes a forwarding target on as it is, and Azure wants an absolute URL.
func (q queue) url() *string {
	return to.Ptr("sb://" + address + "/" + q.name)
}

var routingScenarios = []scenario{
	{"forwarding", func(b *bus) {
		target := b.plainQueue()
		middle := b.queue(admin.QueueProperties{ForwardTo: target.url()})
		t := b.topic()
		t.subscribe("onward", admin.SubscriptionProperties{ForwardTo: middle.url()})
		t.send("a", "b", "c")
		hasBodies(target.consume(3), "a", "b", "c")
		eventually("the source to empty", func() bool { return middle.counts().TotalMessageCount == 0 })
	}},

	{"dead-letter-forwarding", func(b *bus) {
		target := b.plainQueue()
		q := b.queue(admin.QueueProperties{ForwardDeadLetteredMessagesTo: target.url()})
		q.send("a")
		receiver := q.receiver()
		succeed(receiver.DeadLetterMessage(b, takeOne(b, receiver), &sb.DeadLetterOptions{Reason: to.Ptr("Invalid")}))
		forwarded := target.consume(1)[0]
		equal(*forwarded.DeadLetterReason, "Invalid")
		equal(*forwarded.DeadLetterSource, q.name)
	}},

	{"partitioning", func(b *bus) {
		q := b.queue(admin.QueueProperties{EnablePartitioning: to.Ptr(true)})
		partitions := func(messages []*sb.ReceivedMessage) int {
			seen := map[int64]bool{}
			for _, message := range messages {
				seen[*message.SequenceNumber>>48] = true
			}
			return len(seen)
		}
		q.send(numbered(32)...)
		equal(q.counts().ActiveMessageCount, 32)
		equal(partitions(q.consume(32)), 16)
		for _, text := range numbered(5) {
			q.sendMessage(&sb.Message{Body: []byte(text), PartitionKey: to.Ptr("key")})
		}
		keyed := q.consume(5)
		hasBodies(keyed, numbered(5)...)
		equal(partitions(keyed), 1)
	}},
}
