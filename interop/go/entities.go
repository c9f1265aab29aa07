package main

import (
	"context"
	"fmt"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
)

// A queue or a topic.
type destination struct {
	b      *bus
	name   string
	sender *sb.Sender
}

func (d destination) send(texts ...string) {
	for _, text := range texts {
		d.sendMessage(message(text))
	}
}

func (d destination) sendMessage(message *sb.Message) {
	succeed(d.trySend(message))
}

func (d destination) trySend(message *sb.Message) error {
	return d.sender.SendMessage(d.b, message, nil)
}

// A queue or a subscription.
type source struct {
	ctx  context.Context
	open func(*sb.ReceiverOptions) (*sb.Receiver, error)
}

func (s source) receiver() *sb.Receiver {
	return must(s.open(nil))
}

func (s source) deadLetters() source {
	return source{s.ctx, func(*sb.ReceiverOptions) (*sb.Receiver, error) {
		return s.open(&sb.ReceiverOptions{SubQueue: sb.SubQueueDeadLetter})
	}}
}

// Receives and completes exactly this many.
func (s source) consume(count int) []*sb.ReceivedMessage {
	receiver := s.receiver()
	defer receiver.Close(s.ctx)
	messages := take(s.ctx, receiver, count)
	for _, message := range messages {
		succeed(receiver.CompleteMessage(s.ctx, message, nil))
	}
	return messages
}

func (s source) peek() []*sb.ReceivedMessage {
	receiver := s.receiver()
	defer receiver.Close(s.ctx)
	return must(receiver.PeekMessages(s.ctx, 250, nil))
}

type queue struct {
	destination
	source
}

func (q queue) counts() admin.QueueRuntimeProperties {
	return must(q.b.admin.GetQueueRuntimeProperties(q.b, q.name, nil)).QueueRuntimeProperties
}

func (q queue) update(change func(*admin.QueueProperties)) {
	properties := must(q.b.admin.GetQueue(q.b, q.name, nil)).QueueProperties
	change(&properties)
	must(q.b.admin.UpdateQueue(q.b, q.name, properties, nil))
}

type topic struct {
	destination
}

func (t topic) subscribe(name string, properties admin.SubscriptionProperties) source {
	must(t.b.admin.CreateSubscription(t.b, t.name, name, &admin.CreateSubscriptionOptions{Properties: &properties}))
	return source{t.b, func(options *sb.ReceiverOptions) (*sb.Receiver, error) {
		return t.b.client.NewReceiverForSubscription(t.name, name, options)
	}}
}

type anyReceiver interface {
	ReceiveMessages(context.Context, int, *sb.ReceiveMessagesOptions) ([]*sb.ReceivedMessage, error)
}

// Receives exactly this many, however many calls it takes.
func take(ctx context.Context, receiver anyReceiver, count int) (messages []*sb.ReceivedMessage) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	options := &sb.ReceiveMessagesOptions{TimeAfterFirstMessage: 200 * time.Millisecond}
	for len(messages) < count {
		messages = append(messages, must(receiver.ReceiveMessages(ctx, count-len(messages), options))...)
	}
	return messages
}

func takeOne(ctx context.Context, receiver anyReceiver) *sb.ReceivedMessage {
	return take(ctx, receiver, 1)[0]
}

func message(text string) *sb.Message {
	return &sb.Message{Body: []byte(text)}
}

func inSession(id, text string) *sb.Message {
	return &sb.Message{Body: []byte(text), SessionID: to.Ptr(id)}
}

func numbered(count int) (texts []string) {
	for index := range count {
		texts = append(texts, fmt.Sprintf("%03d", index))
	}
	return texts
}
