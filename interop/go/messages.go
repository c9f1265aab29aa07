package main

import (
	"bytes"
	"slices"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
	"github.com/Azure/go-amqp"
)

var messageScenarios = []scenario{
	{"properties", func(b *bus) {
		q := b.plainQueue()
		moment := time.UnixMilli(1_700_000_000_123)
		sent := &sb.Message{
			Body: []byte{0, 255}, MessageID: to.Ptr("id"), CorrelationID: to.Ptr("correlation"), Subject: to.Ptr("subject"),
			ContentType: to.Ptr("image/png"), To: to.Ptr("to"), ReplyTo: to.Ptr("reply"), SessionID: to.Ptr("key"),
			ReplyToSessionID: to.Ptr("reply session"), PartitionKey: to.Ptr("key"), TimeToLive: to.Ptr(time.Hour),
			ApplicationProperties: map[string]any{
				"text": "blåbær ☃", "flag": true, "byte": int8(-1), "short": uint16(2), "int": int32(-3),
				"long": int64(1) << 60, "float": float32(0.5), "double": 0.1, "uuid": amqp.UUID{1, 2, 3}, "time": moment,
			},
		}
		q.sendMessage(sent)
		for _, received := range slices.Concat(q.peek(), q.consume(1)) {
			got := received.Message()
			expect(got.ApplicationProperties["time"].(time.Time).Equal(moment), "got %v", got.ApplicationProperties)
			got.ApplicationProperties["time"] = moment
			equal(got, sent)
		}
	}},

	{"amqp-bodies", func(b *bus) {
		q := b.plainQueue()
		sent := []sb.AMQPAnnotatedMessageBody{
			{Value: map[string]any{"answer": int32(42)}},
			{Sequence: [][]any{{"a", int64(1)}, {true}}},
			{Data: [][]byte{{1}, {2}}},
		}
		for _, body := range sent {
			annotated := &sb.AMQPAnnotatedMessage{Body: body, MessageAnnotations: map[any]any{"x-mine": "kept"}}
			succeed(q.sender.SendAMQPAnnotatedMessage(b, annotated, nil))
		}
		for index, received := range q.consume(len(sent)) {
			equal(received.RawAMQPMessage.Body, sent[index])
			equal(received.RawAMQPMessage.MessageAnnotations["x-mine"], "kept")
		}
	}},

	{"large-message", func(b *bus) {
		q := b.queue(admin.QueueProperties{MaxMessageSizeInKilobytes: to.Ptr[int64](10240)})
		body := bytes.Repeat([]byte("0123456789"), 500_000)
		q.sendMessage(&sb.Message{Body: body})
		expect(bytes.Equal(q.consume(1)[0].Body, body), "the body changed")
	}},
}
