package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
)

var (
	connectionString = os.Getenv("BUSWAY_CONNECTION_STRING")
	address          = os.Getenv("INTEROP_ADDRESS")

	// No client retries, so that a fault shows as a failure and not as a pause.
	noRetries    = sb.RetryOptions{MaxRetries: -1}
	adminOptions = &admin.ClientOptions{ClientOptions: azcore.ClientOptions{Retry: policy.RetryOptions{MaxRetries: -1}}}
)

// The clients of one scenario, and the entities that it makes.
type bus struct {
	context.Context
	client  *sb.Client
	admin   *admin.Client
	prefix  string
	names   int
	clients []*sb.Client
}

func newBus(ctx context.Context, prefix string) *bus {
	b := &bus{Context: ctx, prefix: prefix, admin: newAdmin(connectionString)}
	b.client = b.newClient(connectionString)
	return b
}

func newAdmin(connectionString string) *admin.Client {
	return must(admin.NewClientFromConnectionString(connectionString, adminOptions))
}

func withKey(name, key string) string {
	return fmt.Sprintf("Endpoint=sb://%s;SharedAccessKeyName=%s;SharedAccessKey=%s;UseDevelopmentEmulator=true",
		address, name, key)
}

func (b *bus) newClient(connectionString string) *sb.Client {
	return b.own(must(sb.NewClientFromConnectionString(connectionString, &sb.ClientOptions{RetryOptions: noRetries})))
}

func (b *bus) own(client *sb.Client) *sb.Client {
	b.clients = append(b.clients, client)
	return client
}

func (b *bus) close() {
	for _, client := range b.clients {
		succeed(client.Close(context.Background()))
	}
}

func (b *bus) newName() string {
	b.names++
	return fmt.Sprintf("%s-%d", b.prefix, b.names)
}

func (b *bus) queue(properties admin.QueueProperties) queue {
	name := b.newName()
	must(b.admin.CreateQueue(b, name, &admin.CreateQueueOptions{Properties: &properties}))
	return b.queueThrough(b.client, name)
}

func (b *bus) plainQueue() queue {
	return b.queue(admin.QueueProperties{})
}

func (b *bus) queueThrough(client *sb.Client, name string) queue {
	open := func(options *sb.ReceiverOptions) (*sb.Receiver, error) {
		return client.NewReceiverForQueue(name, options)
	}
	return queue{destination{b, name, must(client.NewSender(name, nil))}, source{b, open}}
}

func (b *bus) topic() topic {
	name := b.newName()
	must(b.admin.CreateTopic(b, name, nil))
	return topic{destination{b, name, must(b.client.NewSender(name, nil))}}
}

// Moves the server's clock, and gives the time that it then shows.
func advanceClock(by time.Duration) time.Time {
	body := strings.NewReader(fmt.Sprintf(`{"advanceMs": %d}`, by.Milliseconds()))
	response := must(http.Post("http://"+address+"/$dev/clock", "application/json", body))
	defer response.Body.Close()
	equal(response.StatusCode, http.StatusOK)
	var reading struct{ Now time.Time }
	succeed(json.NewDecoder(response.Body).Decode(&reading))
	return reading.Now
}

func serverNow() time.Time {
	return advanceClock(0)
}

func allPages[Page any](ctx context.Context, pager *runtime.Pager[Page]) (pages []Page) {
	for pager.More() {
		pages = append(pages, must(pager.NextPage(ctx)))
	}
	return pages
}
