ALTER TABLE runs ADD COLUMN file_name TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN undoes BIGINT NOT NULL DEFAULT 0; -- the run that this one reverses, or 0
CREATE INDEX runs_by_undone ON runs (undoes) WHERE undoes > 0;

ALTER TABLE run_rows ADD COLUMN undo TEXT NOT NULL DEFAULT 'null'; -- what its kind of run needs to reverse it

ALTER TABLE stock_baselines ADD COLUMN changed_by BIGINT NOT NULL DEFAULT 0; -- the last run that set the quantity and has not been undone
