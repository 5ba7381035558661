-- A write that updates the record which an earlier write made under a wrong mapping.
CREATE TABLE corrections (
    write_id     BIGINT PRIMARY KEY,
    corrected_id BIGINT NOT NULL, -- the write that made the record
    event_id     BIGINT NOT NULL REFERENCES events ON DELETE CASCADE,
    route        TEXT NOT NULL,
    body         BYTEA            -- that the corrected write should have had; NULL once it is erased
);
CREATE INDEX corrections_by_corrected ON corrections (corrected_id);
CREATE INDEX corrections_by_event ON corrections (event_id);

-- A replay keeps the webhook id of its event.
CREATE INDEX events_replayed ON events (webhook_id) WHERE source = 'replay';
