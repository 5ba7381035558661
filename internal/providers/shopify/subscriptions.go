package shopify

import (
	"context"
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/provider"
)

// Subscribable turns a route's topic into those that can be subscribed to
// through the API. The privacy topics and Events are declared in the app's own config.
// It returns an error for a wildcard whose topics Waybill does not know.
func Subscribable(topic string) ([]string, error) {
	name, action, _ := strings.Cut(topic, "/")
	f, known := topicFamilies[KindOf(topic)]
	switch {
	case isPrivacyTopic(topic), known && name != f.name:
		return nil, nil
	case action == "*" && !known:
		return nil, fmt.Errorf("the topics of %s are not known; name each in the route, as in %s/create", topic, name)
	case action == "*":
		return KindOf(topic).topics(), nil
	}
	return []string{topic}, nil
}

func topicEnum(topic string) string {
	return strings.ToUpper(strings.NewReplacer("/", "_", ".", "_").Replace(topic))
}

// Subscribed returns those of the topics that the shop sends to an address. With an empty uri, any address counts.
func (c Client) Subscribed(ctx context.Context, topics []string, uri string) (subscribed []string, err error) {
	const document = "query($after: String) { webhookSubscriptions(first: 250, after: $after) { nodes { topic uri } " + PageFields + " } }"
	err = c.Each(ctx, document, "webhookSubscriptions", "", nil, func(node gjson.Result) error {
		for _, topic := range topics {
			if (uri == "" || node.Get("uri").Str == uri) && node.Get("topic").Str == topicEnum(topic) {
				subscribed = append(subscribed, topic)
			}
		}
		return nil
	})
	return subscribed, err
}

// Subscribe returns the request that subscribes an address to a topic.
func (c Client) Subscribe(topic, uri string) provider.Request {
	return c.Request(`mutation($topic: WebhookSubscriptionTopic!, $uri: String!) {
  webhookSubscriptionCreate(topic: $topic, webhookSubscription: {uri: $uri, format: JSON}) { webhookSubscription { id } }
}`, Variables{"topic": JSON(topicEnum(topic)), "uri": JSON(uri)})
}
