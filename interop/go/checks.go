package main

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/go-amqp"
)

const patience = 30 * time.Second

// A check that fails panics, which ends its scenario.
func expect(holds bool, format string, values ...any) {
	if !holds {
		panic(fmt.Sprintf(format, values...))
	}
}

func succeed(err error) {
	expect(err == nil, "%v", err)
}

func must[T any](value T, err error) T {
	succeed(err)
	return value
}

func failure[T any](_ T, err error) error {
	return err
}

func equal[T any](got, want T) {
	expect(reflect.DeepEqual(got, want), "got %#v, want %#v", got, want)
}

func eventually(what string, holds func() bool) {
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(50 * time.Millisecond) {
		expect(time.Now().Before(deadline), "gave up waiting for %s", what)
	}
}

func hasCode(err error, code sb.Code) {
	var refusal *sb.Error
	expect(errors.As(err, &refusal) && refusal.Code == code, "got %v, want the code %s", err, code)
}

// For the refusals that the SDK has no code of its own for.
func hasCondition(err error, condition amqp.ErrCond) {
	expect(err != nil && strings.Contains(err.Error(), string(condition)), "got %v, want %s", err, condition)
}

func hasStatus(err error, status int) {
	var refusal *azcore.ResponseError
	expect(errors.As(err, &refusal) && refusal.StatusCode == status, "got %v, want the status %d", err, status)
}

func hasBodies(messages []*sb.ReceivedMessage, want ...string) {
	equal(bodies(messages), want)
}

func bodies(messages []*sb.ReceivedMessage) (texts []string) {
	for _, message := range messages {
		texts = append(texts, string(message.Body))
	}
	return texts
}
