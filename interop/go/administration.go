package main

import (
	"net/http"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/to"
	sb "github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus"
	"github.com/Azure/azure-sdk-for-go/sdk/messaging/azservicebus/admin"
)

func sendRule(primaryKey, secondaryKey string) []admin.AuthorizationRule {
	rights := []admin.AccessRight{admin.AccessRightSend}
	return []admin.AuthorizationRule{{KeyName: to.Ptr("sender"), AccessRights: rights, PrimaryKey: &primaryKey, SecondaryKey: &secondaryKey}}
}

func keyOf(letter string) string {
	return strings.Repeat(letter, 43) + "="
}

var administrationScenarios = []scenario{
	{"administration", func(b *bus) {
		expect(must(b.admin.GetNamespaceProperties(b, nil)).Name != "", "the namespace has no name")

		q := b.queue(admin.QueueProperties{LockDuration: to.Ptr("PT45S"), UserMetadata: to.Ptr("<mine> & more")})
		q.update(func(properties *admin.QueueProperties) { properties.MaxDeliveryCount = to.Ptr[int32](4) })
		got := must(b.admin.GetQueue(b, q.name, nil))
		equal([]any{*got.LockDuration, *got.UserMetadata, *got.MaxDeliveryCount}, []any{"PT45S", "<mine> & more", int32(4)})
		hasStatus(failure(b.admin.CreateQueue(b, q.name, nil)), http.StatusConflict)
		must(b.admin.DeleteQueue(b, q.name, nil))
		equal(must(b.admin.GetQueue(b, q.name, nil)), nil)

		t := b.topic()
		topicProperties := must(b.admin.GetTopic(b, t.name, nil)).TopicProperties
		topicProperties.DefaultMessageTimeToLive = to.Ptr("PT1H")
		equal(*must(b.admin.UpdateTopic(b, t.name, topicProperties, nil)).DefaultMessageTimeToLive, "PT1H")
		t.subscribe("all", admin.SubscriptionProperties{})
		properties := must(b.admin.GetSubscription(b, t.name, "all", nil)).SubscriptionProperties
		properties.MaxDeliveryCount = to.Ptr[int32](2)
		equal(*must(b.admin.UpdateSubscription(b, t.name, "all", properties, nil)).MaxDeliveryCount, 2)
		must(b.admin.DeleteSubscription(b, t.name, "all", nil))
		equal(must(b.admin.GetSubscription(b, t.name, "all", nil)), nil)
		must(b.admin.DeleteTopic(b, t.name, nil))
		equal(must(b.admin.GetTopic(b, t.name, nil)), nil)
	}},

	{"paging", func(b *bus) {
		var made, listed []string
		for _, number := range numbered(105) {
			made = append(made, must(b.admin.CreateQueue(b, "paged-"+number, nil)).QueueName)
		}
		pages := allPages(b, b.admin.NewListQueuesRuntimePropertiesPager(&admin.ListQueuesRuntimePropertiesOptions{MaxPageSize: 50}))
		for _, page := range pages {
			for _, item := range page.QueueRuntimeProperties {
				if strings.HasPrefix(item.QueueName, "paged-") {
					listed = append(listed, item.QueueName)
				}
			}
		}
		expect(len(pages) > 2, "%d pages", len(pages))
		equal(listed, made)
	}},

	{"counts", func(b *bus) {
		q := b.plainQueue()
		q.send("dead", "a", "b")
		must(q.sender.ScheduleMessages(b, []*sb.Message{message("later")}, serverNow().Add(24*time.Hour), nil))
		receiver := q.receiver()
		succeed(receiver.DeadLetterMessage(b, takeOne(b, receiver), nil))
		counts := q.counts()
		equal([]int32{counts.ActiveMessageCount, counts.DeadLetterMessageCount, counts.ScheduledMessageCount}, []int32{2, 1, 1})
		equal(counts.TotalMessageCount, 4)
		expect(counts.SizeInBytes > 0, "the queue has no size")

		t := b.topic()
		t.subscribe("all", admin.SubscriptionProperties{})
		t.send("a")
		topicCounts := must(b.admin.GetTopicRuntimeProperties(b, t.name, nil))
		equal([]int32{topicCounts.SubscriptionCount, topicCounts.SQLFilterCount}, []int32{1, 1})
		equal(must(b.admin.GetSubscriptionRuntimeProperties(b, t.name, "all", nil)).ActiveMessageCount, 1)
	}},

	{"authorization-rules", func(b *bus) {
		q := b.queue(admin.QueueProperties{AuthorizationRules: sendRule(keyOf("A"), keyOf("B"))})
		equal(*must(b.admin.GetQueue(b, q.name, nil)).AuthorizationRules[0].PrimaryKey, keyOf("A"))
		client := b.newClient(withKey("sender", keyOf("A")))
		limited := b.queueThrough(client, q.name)
		limited.send("allowed")
		hasCode(failure(limited.receiver().ReceiveMessages(b, 1, nil)), sb.CodeUnauthorizedAccess)
		hasCode(b.queueThrough(client, b.plainQueue().name).trySend(message("elsewhere")), sb.CodeUnauthorizedAccess)
		hasBodies(q.peek(), "allowed")
	}},

	{"key-rotation", func(b *bus) {
		q := b.queue(admin.QueueProperties{AuthorizationRules: sendRule(keyOf("A"), keyOf("B"))})
		holderOf := func(letter string) queue {
			return b.queueThrough(b.newClient(withKey("sender", keyOf(letter))), q.name)
		}
		holderOf("A").send("old")
		q.update(func(properties *admin.QueueProperties) {
			properties.AuthorizationRules[0].PrimaryKey = to.Ptr(keyOf("C"))
		})
		hasCode(holderOf("A").trySend(message("replaced")), sb.CodeUnauthorizedAccess)
		holderOf("B").send("secondary")
		holderOf("C").send("new")
		hasBodies(q.peek(), "old", "secondary", "new")
	}},
}
