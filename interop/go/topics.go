package main

import (
	"net/http"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
)

func selecting(filter admin.RuleFilter, action admin.RuleAction) admin.SubscriptionProperties {
	return admin.SubscriptionProperties{DefaultRule: &admin.RuleProperties{Name: "only", Filter: filter, Action: action}}
}

func order(text, colour string, quantity int64) *sb.Message {
	properties := map[string]any{"colour": colour, "quantity": quantity}
	return &sb.Message{Body: []byte(text), Subject: to.Ptr("order"), ApplicationProperties: properties}
}

var topicScenarios = []scenario{
	{"topics", func(b *bus) {
		t := b.topic()
		first, second := t.subscribe("first", admin.SubscriptionProperties{}), t.subscribe("second", admin.SubscriptionProperties{})
		t.send("news")
		hasBodies(first.consume(1), "news")
		receiver := second.receiver()
		succeed(receiver.DeadLetterMessage(b, takeOne(b, receiver), nil))
		hasBodies(second.deadLetters().peek(), "news")
		hasBodies(first.deadLetters().peek())
	}},

	{"sql-rules", func(b *bus) {
		t := b.topic()
		filter := &admin.SQLFilter{Expression: "colour LIKE 'r%' AND quantity > @least", Parameters: map[string]any{"@least": 5}}
		subscription := t.subscribe("large", selecting(filter, &admin.SQLAction{Expression: "SET quantity = quantity * 2"}))
		t.sendMessage(order("few", "red", 1))
		t.sendMessage(order("blue", "blue", 10))
		t.sendMessage(order("match", "red", 10))
		messages := subscription.peek()
		hasBodies(messages, "match")
		equal[any](messages[0].ApplicationProperties["quantity"], int64(20))
		rule := must(b.admin.GetRule(b, t.name, "large", "only", nil))
		equal(rule.Filter.(*admin.SQLFilter).Expression, filter.Expression)
		broken := &admin.CreateRuleOptions{Name: to.Ptr("broken"), Filter: &admin.SQLFilter{Expression: "colour = = 1"}}
		hasStatus(failure(b.admin.CreateRule(b, t.name, "large", broken)), http.StatusBadRequest)
	}},

	{"correlation-rules", func(b *bus) {
		t := b.topic()
		subscription := t.subscribe("red", admin.SubscriptionProperties{})
		filter := &admin.CorrelationFilter{Subject: to.Ptr("order"), ApplicationProperties: map[string]any{"colour": "red"}}
		must(b.admin.CreateRule(b, t.name, "red", &admin.CreateRuleOptions{Name: to.Ptr("red"), Filter: filter}))
		must(b.admin.DeleteRule(b, t.name, "red", "$Default", nil))
		t.sendMessage(order("blue", "blue", 1))
		t.sendMessage(order("match", "red", 1))
		rules := allPages(b, b.admin.NewListRulesPager(t.name, "red", nil))[0].Rules
		equal(rules, []admin.RuleProperties{{Name: "red", Filter: filter}})
		must(b.admin.UpdateRule(b, t.name, "red", admin.RuleProperties{Name: "red", Filter: &admin.FalseFilter{}}))
		t.sendMessage(order("too late", "red", 1))
		hasBodies(subscription.peek(), "match")
	}},
}
