-- The fingerprint of the config that the node has in force.
ALTER TABLE nodes ADD COLUMN config TEXT NOT NULL DEFAULT '';
