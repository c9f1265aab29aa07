package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
)

func main() {
	ctx := context.Background()
	client, err := azservicebus.NewClientFromConnectionString(os.Getenv("BUSWAY_CONNECTION_STRING"), nil)
	check(err)
	defer client.Close(ctx)

	sender, err := client.NewSender("greetings", nil)
	check(err)
	check(sender.SendMessage(ctx, &azservicebus.Message{Body: []byte("Hello")}, nil))

	receiver, err := client.NewReceiverForQueue("greetings", nil)
	check(err)
	messages, err := receiver.ReceiveMessages(ctx, 1, nil)
	check(err)
	fmt.Println("Received:", string(messages[0].Body))
	check(receiver.CompleteMessage(ctx, messages[0], nil))
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
