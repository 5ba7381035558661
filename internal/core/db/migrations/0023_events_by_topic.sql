-- The dashboard filters events by topic and target. The limit keeps a sender's overlong topic from making an entry too large to store.
CREATE INDEX events_by_topic ON events (topic, target, outcome, id) WHERE LENGTH(topic) <= 100;
