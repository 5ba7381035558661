package sim

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
)

// webhookSubscription sends one topic to one address.
type webhookSubscription struct {
	record // empty if declared
	URI    string

	topic    topic
	version  string
	declared bool // in the app's configuration, rather than made through the API
}

func (sub *webhookSubscription) Topic() string { return sub.topic.enum() }

func (*webhookSubscription) Format() string { return "JSON" }

// Subscribe sends the topics, such as "orders/create", to a URL as if the app's configuration
// declared them: the subscriptions are never deleted, and webhookSubscriptions does not list them.
// Subscribing twice gives two deliveries of each change. It panics on an unknown topic, on none, or
// on a URL that is not HTTP or HTTPS.
func (s *Sim) Subscribe(url string, topics ...string) {
	panicOnMisuse(s.declare(url, topics))
}

func (s *Sim) declare(uri string, topics []string) error {
	if webAddress(uri) == nil {
		return fmt.Errorf("%q is not an HTTP or HTTPS URL", uri)
	}
	if len(topics) == 0 {
		return errors.New("a subscription needs at least one topic")
	}
	subs := make([]*webhookSubscription, len(topics))
	for i, name := range topics {
		if !slices.Contains(allTopics, topic(name)) {
			return fmt.Errorf("unknown topic %q: use one of %v", name, allTopics)
		}
		subs[i] = &webhookSubscription{URI: uri, topic: topic(name), version: newestVersion, declared: true}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shop.subscriptions = append(s.shop.subscriptions, subs...)
	return nil
}

// webAddress parses an absolute HTTP or HTTPS URL, and returns nil for anything else.
func webAddress(uri string) *url.URL {
	address, err := url.Parse(uri)
	if err != nil || address.Hostname() == "" || address.Scheme != "http" && address.Scheme != "https" {
		return nil
	}
	return address
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

type subscriptionsArgs struct {
	pageArgs
	Topics []string
	URI    string
}

func (q *queryRoot) WebhookSubscriptions(args subscriptionsArgs) (*connection[*webhookSubscription], error) {
	return paginate(q.shop.findSubscriptions(args.URI, args.Topics...), args.pageArgs)
}

// findSubscriptions searches those made through the API. An empty filter matches them all.
func (s *shop) findSubscriptions(uri string, topics ...string) []*webhookSubscription {
	return filter(s.subscriptions, func(sub *webhookSubscription) bool {
		return !sub.declared && (uri == "" || sub.URI == uri) && (len(topics) == 0 || slices.Contains(topics, sub.Topic()))
	})
}

type subscriptionCreateArgs struct {
	Topic               string
	WebhookSubscription struct{ URI string }
}

func (m *mutationRoot) webhookSubscriptionCreate(args subscriptionCreateArgs) outcome {
	// Shopify reports the address under its old name, even when it was sent as uri.
	fail := func(message string) outcome {
		return refused(problem("", message, "webhookSubscription", "callbackUrl"))
	}
	uri := args.WebhookSubscription.URI
	switch address := webAddress(uri); {
	case address == nil:
		return fail("Address is invalid")
	case address.Scheme == "http" && !isLoopback(address.Hostname()):
		return fail("Address protocol http:// is not supported")
	case len(m.findSubscriptions(uri, args.Topic)) > 0:
		return fail("Address for this topic has already been taken")
	}
	i := slices.IndexFunc(allTopics, func(t topic) bool { return t.enum() == args.Topic })
	sub := &webhookSubscription{URI: uri, topic: allTopics[i], version: m.version}
	m.register("WebhookSubscription", sub)
	m.subscriptions = append(m.subscriptions, sub)
	return accepted(sub.ID, payload{"webhookSubscription": sub})
}

func (m *mutationRoot) webhookSubscriptionDelete(args idArgs) outcome {
	sub := find[*webhookSubscription](m.shop, args.ID)
	if sub == nil {
		return refused(problem("", "Webhook subscription does not exist", "id"))
	}
	m.removeSubscription(sub)
	return accepted(sub.ID, payload{"deletedWebhookSubscriptionId": sub.ID})
}

func (s *shop) removeSubscription(sub *webhookSubscription) {
	sub.removed = true
	delete(s.nodes, sub.ID)
	s.subscriptions = without(s.subscriptions, sub)
}
