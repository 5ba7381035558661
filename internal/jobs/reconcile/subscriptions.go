package reconcile

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/waybill/waybill/internal/core/db"
	"github.com/waybill/waybill/internal/core/outbox"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const (
	subscriptionCheck = 15 * time.Minute
	// pendingSubscriptionCheck is how soon to look again at a subscription that is being made.
	pendingSubscriptionCheck = 5 * time.Second
	subscriberOrigin         = "subscriptions"
)

// subscriber creates the webhook subscriptions that a shop's routes need. Shopify silently deletes a subscription
// whose deliveries keep failing, so the subscriber also restores those. It never removes any.
type subscriber struct {
	*Reconciler
	client shopify.Client
	uri    string
	topics []string
	jobs   []*job
}

// newSubscriber returns nil for a shop that has no subscriptions for Waybill to manage.
func (r *Reconciler) newSubscriber(s *shopJobs) *subscriber {
	if s.uri == "" {
		return nil
	}
	k := &subscriber{Reconciler: r, client: s.client, uri: s.uri, jobs: s.jobs}
	k.client.WaitsIfPaused = true
	if s.needsUninstallTopic {
		k.topics = []string{shopify.UninstalledTopic}
	}
	for _, topic := range s.topics {
		topics, err := shopify.Subscribable(topic)
		if err != nil {
			r.Log.Error("cannot subscribe to a wildcard", "target", k.client.Target, "error", err)
		}
		k.topics = append(k.topics, topics...)
	}
	k.topics = slices.Compact(slices.Sorted(slices.Values(k.topics)))
	if len(k.topics) == 0 {
		return nil
	}
	return k
}

// subscription is what is stored about one topic's subscription.
type subscription struct {
	topic  string
	write  *outbox.Write // the write that is creating the subscription, if any
	seenAt time.Time
}

func (k *subscriber) check(ctx context.Context) (next time.Time, err error) {
	listedAt := time.Now()
	subscribed, err := k.client.Subscribed(ctx, k.topics, k.uri)
	if err != nil {
		return next, fmt.Errorf("list the shop's subscriptions: %w", err)
	}
	next = listedAt.Add(subscriptionCheck)
	err = k.DB.Write(ctx, func(tx *db.Tx) error {
		if err := k.Inbox.Lock(tx, k.client.Target); err != nil {
			return err
		}
		var restored []string
		for _, topic := range k.topics {
			s, err := k.load(tx.Reader, topic)
			switch {
			case err != nil:
			case slices.Contains(subscribed, topic):
				if s.write != nil && !s.seenAt.IsZero() {
					restored = append(restored, topic)
				}
				err = k.confirm(tx, s)
			case s.write != nil && s.write.State == outbox.Failed: // a dead letter says why
			case s.write != nil && (!s.write.State.Ended() || s.write.EndedAt.After(listedAt)):
				next = time.Now().Add(pendingSubscriptionCheck)
			default:
				if s.write == nil {
					next = time.Now().Add(pendingSubscriptionCheck)
				}
				err = k.subscribe(tx, s)
			}
			if err != nil {
				return fmt.Errorf("update the subscription to %s: %w", topic, err)
			}
		}
		return k.reconcileMissed(tx, restored)
	})
	return next, err
}

func (k *subscriber) load(r db.Reader, topic string) (s subscription, err error) {
	var writeID int64
	s.topic = topic
	err = db.Optional(r.Query(`SELECT write_id, seen_at FROM subscriptions WHERE target = $1 AND topic = $2`, k.client.Target, topic).Scan(&writeID, &s.seenAt))
	if err == nil && writeID != 0 {
		s.write, err = outbox.Load(r, writeID)
	}
	return s, err
}

func (k *subscriber) save(tx *db.Tx, topic string, writeID int64, seenAt time.Time) error {
	return tx.Exec(`
		INSERT INTO subscriptions (target, topic, write_id, seen_at) VALUES ($1, $2, $3, $4)
		ON CONFLICT (target, topic) DO UPDATE SET write_id = excluded.write_id, seen_at = excluded.seen_at`, k.client.Target, topic, writeID, seenAt)
}

// cancelIfDead cancels a subscription's write if it is a dead letter, since the shop's list of subscriptions has
// shown the outcome.
func (k *subscriber) cancelIfDead(tx *db.Tx, s subscription, note string) error {
	if s.write == nil {
		return nil
	}
	return k.Outbox.CancelDead(tx, s.write.ID, outbox.Attribution{Actor: subscriberOrigin, Note: note})
}

func (k *subscriber) confirm(tx *db.Tx, s subscription) error {
	if err := k.cancelIfDead(tx, s, "the subscription exists"); err != nil {
		return err
	}
	return k.save(tx, s.topic, 0, time.Now())
}

func (k *subscriber) subscribe(tx *db.Tx, s subscription) error {
	if s.write == nil && !s.seenAt.IsZero() {
		k.Log.Error("a webhook subscription is gone; making it again", "target", k.client.Target, "topic", s.topic, "last_seen", s.seenAt)
		if err := tx.Exec(`UPDATE subscriptions SET lost_at = $3 WHERE target = $1 AND topic = $2`, k.client.Target, s.topic, time.Now()); err != nil {
			return err
		}
	}
	if err := k.cancelIfDead(tx, s, "the subscription does not exist, and is being made again"); err != nil {
		return err
	}
	draft, err := k.Outbox.Prepare(outbox.Submission{
		Target: k.client.Target, Request: k.client.Subscribe(s.topic, k.uri), Origin: subscriberOrigin,
		Key: outbox.OwnKey("subscribe", s.topic, strconv.FormatInt(time.Now().UnixMicro(), 10)),
	})
	if err != nil {
		return err
	}
	receipt, err := k.Outbox.Enqueue(tx, draft)
	if err != nil {
		return err
	}
	return k.save(tx, s.topic, receipt.ID, s.seenAt)
}

// reconcileMissed queues runs to find what was missed while subscriptions were gone. The run is full if a delete
// topic was among them, since only a full run finds deletions.
func (k *subscriber) reconcileMissed(tx *db.Tx, restored []string) error {
	for _, j := range k.jobs {
		if !slices.ContainsFunc(restored, j.covers) {
			continue
		}
		if _, err := k.queue(tx, j, subscriberOrigin, Options{Full: slices.Contains(restored, j.kind.DeleteTopic())}); err != nil {
			return err
		}
	}
	return nil
}
