-- A digest is random, so in an index of digests alone each new webhook changed a page of its own. Recent webhooks concern neighbouring resources.
-- A whole event's resource is read from its topic and body, which its digest covers, so the same webhooks count as duplicates as before.
DROP INDEX events_by_digest;
CREATE UNIQUE INDEX events_by_digest ON events ((CASE WHEN whole THEN resource ELSE '' END), digest, target) WHERE duplicate_of = 0 AND source = 'webhook';
