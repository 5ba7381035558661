-- What each feed last saw of its source. What it made of that is in its runs.
CREATE TABLE feeds (
    name          TEXT NOT NULL PRIMARY KEY,
    started_at    BIGINT NOT NULL, -- when serve first started with it
    checked_at    BIGINT NOT NULL, -- when its schedule last had the source looked at
    retry_at      BIGINT NOT NULL, -- when to look again ahead of the schedule, or 0
    version       TEXT NOT NULL,   -- of the source's newest file: its name, size and time
    seen_at       BIGINT NOT NULL, -- when that version was first seen
    growing_since BIGINT NOT NULL, -- since when every look has found a file that is still being written, or 0
    saved_at      BIGINT NOT NULL, -- when the latest data that was read had been saved
    digest        TEXT NOT NULL,   -- of that data
    changed_at    BIGINT NOT NULL, -- when the source changed to data with that digest
    fault         TEXT NOT NULL,   -- 'failed', 'silent' or 'stale', or '' if the source is sound
    problem       TEXT NOT NULL,   -- the same in words
    trimmed_to    BIGINT NOT NULL  -- the id of the latest run that has been trimmed
);
