package db

import (
	"slices"
	"strings"
	"testing"
)

// boundedText lists every indexed text column, under what keeps its values short enough for PostgreSQL.
var boundedText = map[string]string{
	"a word, a digest or a random name of Waybill's own": `
		writes.state writes.queue writes.batch holds.quota events.outcome resources.kind runs.kind findings.kind sightings.copy
		credentials.chain shelves.shelf run_rows.result product_echoes.digest stock_baselines.name reconciliations.resource
		samples.bucket sample_rollups.bucket tallies.measure tally_rollups.measure alerts.kind nodes.id targets.owner
		claims.digest`,
	"made of names that the config checks": `
		targets.name added_targets.name target_names.name routes.id routes.name runs.name tallies.origin tally_rollups.origin subscriptions.topic
		deliveries.route reads.route reads.target route_states.route findings.route sightings.route
		flows.route flows.target flows.destination flows.step_target flows.about_shop step_results.step claims.target
		holds.target writes.target turns.target events.target resources.target reconciliations.target subscriptions.target
		product_images.target product_echoes.target product_handles.target stock_baselines.target stock_versions.target
		samples.target sample_rollups.target tallies.target tally_rollups.target outages.target alerts.target
		reported_records.target polls.target polls.name feeds.name`,
	"refused past 60 characters, or a digest": `users.name_key users.token_digest`,
	"refused past 255 bytes": `
		writes.key events.webhook_id events.order_key events.customer resources.resource deliveries.awaits route_states.resource findings.resource
		flows.order_key flows.about_order step_results.item reported_records.resource claims.resource`,
	"replaced by a digest past 255 bytes":       `turns.order_key sightings.key shelves.key`,
	"left out past 100 bytes":                   `write_terms.term event_terms.term run_rows.term`,
	"left out of the index past 100 characters": `events.topic`,
	"clipped": `writes.cause tallies.label tally_rollups.label alerts.subject`,
	"passed through Shorten": `
		writes.operation writes.subject attempts.request_id run_rows.subject stock_baselines.level
		product_images.product product_images.media product_echoes.product product_handles.handle`,
}

func TestEveryIndexedTextHasABound(t *testing.T) {
	var bounded []string
	for _, columns := range boundedText {
		bounded = append(bounded, strings.Fields(columns)...)
	}
	found := 0
	for _, table := range migratedTables(t, `SELECT 1`) {
		for _, column := range table.columns {
			if !column.isIndexedText {
				continue
			}
			found++
			if name := table.name + "." + column.name; !slices.Contains(bounded, name) {
				t.Errorf("%s is in an index; bound its length, with Shorten if it comes from outside, and add it to boundedText", name)
			}
		}
	}
	if found < len(bounded)/2 {
		t.Errorf("only %d indexed columns were found", found)
	}
}
