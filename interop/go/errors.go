package main

import (
	"errors"
	"net/http"
	"strings"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
	"github.com/Azure/go-amqp"
)

var errorScenarios = []scenario{
	{"missing-entity", func(b *bus) {
		q := b.queueThrough(b.client, "missing")
		hasCondition(q.trySend(message("a")), amqp.ErrCondNotFound)
		hasCondition(failure(q.receiver().ReceiveMessages(b, 1, nil)), amqp.ErrCondNotFound)
		equal(must(b.admin.GetQueue(b, "missing", nil)), nil)
	}},

	{"wrong-key", func(b *bus) {
		name, wrong := b.plainQueue().name, withKey("RootManageSharedAccessKey", "wrong")
		hasCode(b.queueThrough(b.newClient(wrong), name).trySend(message("a")), sb.CodeUnauthorizedAccess)
		hasStatus(failure(newAdmin(wrong).GetQueue(b, name, nil)), http.StatusUnauthorized)
	}},

	{"message-too-large", func(b *bus) {
		q := b.plainQueue()
		err := q.trySend(message(strings.Repeat("x", 300_000)))
		expect(errors.Is(err, sb.ErrMessageTooLarge), "got %v", err)
		q.send("small")
		hasBodies(q.peek(), "small")
	}},

	{"full-queue", func(b *bus) {
		q := b.queue(admin.QueueProperties{MaxSizeInMegabytes: to.Ptr[int32](1)})
		text := strings.Repeat("x", 250_000)
		q.send(text, text, text, text)
		hasCondition(q.trySend(message(text)), amqp.ErrCondResourceLimitExceeded)
		q.consume(1)
		q.send(text)
	}},

	{"status", func(b *bus) {
		q := b.plainQueue()
		setStatus := func(status admin.EntityStatus) {
			q.update(func(properties *admin.QueueProperties) { properties.Status = &status })
		}
		q.send("before")
		setStatus(admin.EntityStatusSendDisabled)
		hasCondition(q.trySend(message("refused")), "com.microsoft:entity-disabled")
		setStatus(admin.EntityStatusReceiveDisabled)
		q.send("after")
		hasCondition(failure(q.receiver().ReceiveMessages(b, 1, nil)), "com.microsoft:entity-disabled")
		setStatus(admin.EntityStatusActive)
		hasBodies(q.consume(2), "before", "after")
	}},
}
