package main

import (
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
)

var timeScenarios = []scenario{
	{"lock-renewal", func(b *bus) {
		q := b.queue(admin.QueueProperties{LockDuration: to.Ptr("PT5M")})
		q.send("a")
		receiver := q.receiver()
		message := takeOne(b, receiver)
		firstExpiry := *message.LockedUntil
		advanceClock(3 * time.Minute)
		succeed(receiver.RenewMessageLock(b, message, nil))
		expect(message.LockedUntil.Sub(firstExpiry) >= 3*time.Minute, "renewed until %v", message.LockedUntil)
		advanceClock(3 * time.Minute)
		succeed(receiver.CompleteMessage(b, message, nil))
		hasBodies(q.peek())
	}},

	{"lock-expiry", func(b *bus) {
		q := b.plainQueue()
		q.send("a")
		receiver := q.receiver()
		message := takeOne(b, receiver)
		advanceClock(61 * time.Second)
		hasCode(receiver.RenewMessageLock(b, message, nil), sb.CodeLockLost)
		hasCode(receiver.CompleteMessage(b, message, nil), sb.CodeLockLost)
		equal(q.consume(1)[0].DeliveryCount, 2)
	}},

	{"time-to-live", func(b *bus) {
		q := b.queue(admin.QueueProperties{DefaultMessageTimeToLive: to.Ptr("PT1H"), DeadLetteringOnMessageExpiration: to.Ptr(true)})
		q.sendMessage(&sb.Message{Body: []byte("brief"), TimeToLive: to.Ptr(time.Minute)})
		q.send("lasting")
		advanceClock(61 * time.Second)
		lasting := q.consume(1)[0]
		equal(string(lasting.Body), "lasting")
		equal(lasting.ExpiresAt.Sub(*lasting.EnqueuedTime), time.Hour)
		equal(*q.deadLetters().consume(1)[0].DeadLetterReason, "TTLExpiredException")
	}},

	{"scheduling", func(b *bus) {
		q := b.plainQueue()
		due := serverNow().Add(5 * time.Minute)
		numbers := must(q.sender.ScheduleMessages(b, []*sb.Message{message("kept"), message("cancelled")}, due, nil))
		q.sendMessage(&sb.Message{Body: []byte("sent"), ScheduledEnqueueTime: to.Ptr(due.Add(time.Second))})
		succeed(q.sender.CancelScheduledMessages(b, numbers[1:], nil))
		equal(q.peek()[0].State, sb.MessageStateScheduled)
		q.send("at once")
		advanceClock(6 * time.Minute)
		hasBodies(q.consume(3), "at once", "kept", "sent")
		hasBodies(q.peek())
	}},

	{"duplicates", func(b *bus) {
		q := b.queue(admin.QueueProperties{RequiresDuplicateDetection: to.Ptr(true), DuplicateDetectionHistoryTimeWindow: to.Ptr("PT5M")})
		send := func(text string) { q.sendMessage(&sb.Message{Body: []byte(text), MessageID: to.Ptr("same")}) }
		send("first")
		send("repeat")
		advanceClock(6 * time.Minute)
		send("after the window")
		hasBodies(q.peek(), "first", "after the window")
	}},

	{"auto-delete", func(b *bus) {
		properties := admin.QueueProperties{AutoDeleteOnIdle: to.Ptr("PT5M")}
		idle, used := b.queue(properties), b.queue(properties)
		advanceClock(3 * time.Minute)
		used.send("a")
		advanceClock(3 * time.Minute)
		eventually("the idle queue to go", func() bool { return must(b.admin.GetQueue(b, idle.name, nil)) == nil })
		hasBodies(used.peek(), "a")
	}},
}
