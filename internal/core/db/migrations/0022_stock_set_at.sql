ALTER TABLE stock_baselines ADD COLUMN set_at BIGINT NOT NULL DEFAULT 0; -- by when the write that last set the quantity had landed
