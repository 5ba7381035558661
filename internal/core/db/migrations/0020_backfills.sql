-- A backfill has given the resource to the route, which then takes it however old it is.
ALTER TABLE route_states ADD COLUMN is_backfilled BOOLEAN NOT NULL DEFAULT FALSE;
-- The event whose cancelled write an adoption took the place of, or 0. Undoing the adoption gives the claim back to it.
ALTER TABLE route_states ADD COLUMN replaced_claim BIGINT NOT NULL DEFAULT 0;
-- The claims that adoptions took, which undoing one releases.
CREATE INDEX claims_of_adoptions ON claims (resource) WHERE write_id = -1;
