-- The alerts of shops that have the same cause are announced as one. It is a digest, and empty for an alert that stands alone.
ALTER TABLE alerts ADD COLUMN cause TEXT NOT NULL DEFAULT '';
