package main

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
	"github.com/Azure/go-amqp"
)

func (b *bus) sessionQueue() queue {
	return b.queue(admin.QueueProperties{RequiresSession: to.Ptr(true), LockDuration: to.Ptr("PT5M")})
}

func (q queue) session(id string) *sb.SessionReceiver {
	return must(q.b.client.AcceptSessionForQueue(q.b, q.name, id, nil))
}

var sessionScenarios = []scenario{
	{"session-by-id", func(b *bus) {
		q := b.sessionQueue()
		for _, text := range []string{"a1", "b1", "a2", "b2", "a3"} {
			q.sendMessage(inSession(text[:1], text))
		}
		hasBodies(take(b, q.session("a"), 3), "a1", "a2", "a3")
		hasCondition(failure(b.client.AcceptSessionForQueue(b, q.name, "a", nil)), "com.microsoft:session-cannot-be-locked")
		hasCondition(q.trySend(message("no session")), amqp.ErrCondNotAllowed)
	}},

	{"next-session", func(b *bus) {
		q := b.sessionQueue()
		q.sendMessage(inSession("a", "a1"))
		q.sendMessage(inSession("b", "b1"))
		for _, id := range []string{"a", "b"} {
			session := must(b.client.AcceptNextSessionForQueue(b, q.name, nil))
			equal(session.SessionID(), id)
			hasBodies(take(b, session, 1), id+"1")
		}
		// The SDK asks the server to answer shortly before this deadline. On a busy machine the deadline may win.
		brief, cancel := context.WithTimeout(b, 2*time.Second)
		defer cancel()
		if _, err := b.client.AcceptNextSessionForQueue(brief, q.name, nil); !errors.Is(err, context.DeadlineExceeded) {
			hasCode(err, sb.CodeTimeout)
		}
	}},

	{"session-state", func(b *bus) {
		q := b.sessionQueue()
		first := q.session("a")
		equal(must(first.GetSessionState(b, nil)), nil)
		succeed(first.SetSessionState(b, []byte("step 2"), nil))
		succeed(first.Close(b))
		second := q.session("a")
		equal(string(must(second.GetSessionState(b, nil))), "step 2")
		succeed(second.SetSessionState(b, nil, nil))
		equal(must(second.GetSessionState(b, nil)), nil)
	}},

	{"session-lock", func(b *bus) {
		q := b.sessionQueue()
		q.sendMessage(inSession("a", "completed"))
		q.sendMessage(inSession("a", "held too long"))
		session := q.session("a")
		messages := take(b, session, 2)
		firstExpiry := session.LockedUntil()
		advanceClock(3 * time.Minute)
		succeed(session.RenewSessionLock(b, nil))
		expect(session.LockedUntil().Sub(firstExpiry) >= 3*time.Minute, "renewed until %v", session.LockedUntil())
		advanceClock(3 * time.Minute)
		succeed(session.CompleteMessage(b, messages[0], nil))
		advanceClock(3 * time.Minute)
		hasCode(session.RenewSessionLock(b, nil), sb.CodeLockLost)
		again := takeOne(b, q.session("a"))
		equal(string(again.Body), "held too long")
		equal(again.DeliveryCount, 2)
	}},

	{"session-listing", func(b *bus) {
		q := b.sessionQueue()
		list := func(options *sb.ListSessionsOptions) (ids []string) {
			for _, page := range allPages(b, b.client.NewListSessionsForQueuePager(q.name, options)) {
				ids = append(ids, page.Sessions...)
			}
			slices.Sort(ids)
			return ids
		}
		equal(list(nil), nil)
		batch := must(q.sender.NewMessageBatch(b, nil))
		for _, id := range numbered(120) {
			succeed(batch.AddMessage(inSession(id, "a"), nil))
		}
		succeed(q.sender.SendMessageBatch(b, batch, nil))
		equal(list(nil), numbered(120))
		since := serverNow().Add(-time.Second)
		succeed(q.session("007").SetSessionState(b, []byte("changed"), nil))
		equal(list(&sb.ListSessionsOptions{SessionStateUpdatedAfter: &since}), []string{"007"})
	}},
}
