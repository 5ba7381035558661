package api

// Reload is what one node did when it read its config again.
type Reload struct {
	File         string         `json:"file,omitempty" doc:"The path that it read."`
	Config       string         `json:"config" doc:"The fingerprint of the config now in force."`
	Changes      []ConfigChange `json:"changes" nullable:"false"`
	NeedsRestart []string       `json:"needs_restart,omitempty" doc:"The keys that have changed, and keep their old values until a restart."`
	Unsent       map[string]int `json:"unsent,omitempty" doc:"By removed target, how many writes stay queued until it is back."`
	Nodes        []Node         `json:"nodes,omitempty" doc:"Those that share a PostgreSQL database. Each reloads by itself."`
}

// ConfigChange is one section of the config that a reload found different. It holds no values.
type ConfigChange struct {
	Section string   `json:"section" example:"routes.orders"`
	Kind    string   `json:"kind" enum:"added,changed,removed"`
	Keys    []string `json:"keys,omitempty" doc:"Of a changed section, the keys and files that differ."`
}
