package main

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
	"github.com/coder/websocket"
)

var tlsConnectionString = strings.Replace(connectionString, ";UseDevelopmentEmulator=true", "", 1)

// Left to itself, the SDK takes the port for a part of the name that the certificate must have.
func tlsOptions() *sb.ClientOptions {
	return &sb.ClientOptions{RetryOptions: noRetries, TLSConfig: &tls.Config{ServerName: "localhost"}}
}

type fixedCredential string

func (token fixedCredential) GetToken(context.Context, policy.TokenRequestOptions) (azcore.AccessToken, error) {
	return azcore.AccessToken{Token: string(token), ExpiresOn: time.Now().Add(time.Hour)}, nil
}

func dialWebSocket(ctx context.Context, args sb.NewWebSocketConnArgs) (net.Conn, error) {
	socket, _, err := websocket.Dial(ctx, args.Host, &websocket.DialOptions{Subprotocols: []string{"amqp"}})
	if err != nil {
		return nil, err
	}
	return websocket.NetConn(context.Background(), socket, websocket.MessageBinary), nil
}

// A message of several frames, a management request and a settlement.
func (b *bus) roundTrip(client *sb.Client, name string) {
	q, text := b.queueThrough(client, name), strings.Repeat("x", 200_000)
	q.send(text)
	hasBodies(q.peek(), text)
	hasBodies(q.consume(1), text)
}

// Runs them at once, and fails if any does.
func together(count int, work func(index int)) {
	failures := make(chan any, count)
	for index := range count {
		go func() {
			defer func() { failures <- recover() }()
			work(index)
		}()
	}
	for range count {
		equal(<-failures, nil)
	}
}

var connectionScenarios = []scenario{
	{"tls", func(b *bus) {
		name := must(newAdmin(tlsConnectionString).CreateQueue(b, b.newName(), nil)).QueueName
		b.roundTrip(b.own(must(sb.NewClientFromConnectionString(tlsConnectionString, tlsOptions()))), name)
	}},

	{"websockets", func(b *bus) {
		options := &sb.ClientOptions{RetryOptions: noRetries, NewWebSocketConn: dialWebSocket}
		b.roundTrip(b.own(must(sb.NewClientFromConnectionString(tlsConnectionString, options))), b.plainQueue().name)
	}},

	{"token-credential", func(b *bus) {
		credential := fixedCredential(os.Getenv("INTEROP_TOKEN"))
		name := must(must(admin.NewClient(address, credential, adminOptions)).CreateQueue(b, b.newName(), nil)).QueueName
		b.roundTrip(b.own(must(sb.NewClient(address, credential, tlsOptions()))), name)
	}},

	{"twenty-clients", func(b *bus) {
		name, sent := b.plainQueue().name, numbered(20)
		var queues []queue
		for range sent {
			queues = append(queues, b.queueThrough(b.newClient(connectionString), name))
		}
		received := make([]string, len(sent))
		together(len(sent), func(index int) {
			queues[index].send(sent[index])
			received[index] = string(queues[index].consume(1)[0].Body)
		})
		slices.Sort(received)
		equal(received, sent)
	}},

	// Last, because the server's clock starts afresh.
	{"restart", func(b *bus) {
		retrying := b.own(must(sb.NewClientFromConnectionString(connectionString, nil)))
		q := b.queueThrough(retrying, b.plainQueue().name)
		q.send("completed", "locked")
		q.consume(1)
		receiver := q.receiver()
		takeOne(b, receiver)
		succeed(must(http.Post(os.Getenv("INTEROP_RESTART_URL"), "", nil)).Body.Close())
		q.send("after")
		hasBodies(take(b, receiver, 2), "locked", "after")
	}},
}
