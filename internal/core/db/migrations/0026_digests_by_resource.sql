-- A digest is random, so in an index of digests alone each new webhook changed a page of its own. Recent webhooks concern neighbouring resources.
-- If a body is the whole record, its resource comes from the topic and body alone, which the digest covers. So the same webhooks count as duplicates.
-- Any other event's resource may contain the webhook id, so it is left out.
DROP INDEX events_by_digest;
CREATE UNIQUE INDEX events_by_digest ON events ((CASE WHEN whole THEN resource ELSE '' END), digest, target) WHERE duplicate_of = 0 AND source = 'webhook';
