-- The people who have credentials of their own.
CREATE TABLE users (
    name_key      TEXT PRIMARY KEY, -- the name without its letter case
    name          TEXT NOT NULL,
    role          TEXT NOT NULL,
    password_hash TEXT NOT NULL,
    token_digest  TEXT NOT NULL DEFAULT '', -- of their token for the API, if they have one
    created_at    BIGINT NOT NULL
);
CREATE UNIQUE INDEX users_by_token ON users (token_digest) WHERE token_digest <> '';

-- A user's session has no person, so a node of an earlier release does not take it for the operator's.
ALTER TABLE sessions ADD COLUMN user_key TEXT NOT NULL DEFAULT '';

ALTER TABLE runs ADD COLUMN resumed_by TEXT NOT NULL DEFAULT ''; -- who last approved or resumed it
