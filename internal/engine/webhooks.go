package engine

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/inbox"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/core/usererr"
	"github.com/waybill/waybill/internal/providers/shopify"
)

const uninstalledReason = "the app was uninstalled from this shop; once it is installed again, give it the new credentials and resume it"

// Receive stores a webhook for the named target. If target is empty, it stores the webhook for each target that has the
// webhook's shop domain and a secret that verifies its signature.
func (e *Engine) Receive(ctx context.Context, target string, webhook shopify.Webhook) (events []*inbox.Event, err error) {
	recipients := []string{target}
	if target == "" {
		recipients, err = recipientsOf(e.Config(), webhook)
		if err != nil {
			e.Log.Warn("refused a webhook", "reason", err)
			return nil, err
		}
	}
	for _, target := range recipients {
		events, err = e.Inbox.Receive(ctx, target, source.Message(webhook))
		if err != nil {
			return nil, err
		}
		if e.Inbox.IsReporter(target) { // Only a shop can report an uninstall.
			continue
		}
		// A duplicate pauses the target too, since the first delivery may have failed at this step.
		if at, isUninstall := webhook.Uninstall(events[0].ReceivedAt); isUninstall {
			if err := e.Targets.PauseOnNotice(ctx, target, uninstalledReason, at); err != nil {
				return nil, err
			}
		}
	}
	return events, nil
}

func recipientsOf(cfg *config.Config, webhook shopify.Webhook) (recipients []string, err error) {
	domain, named := webhook.Domain(), ""
	for name, target := range cfg.Targets {
		if target.Kind != config.Shopify || !strings.EqualFold(target.Domain, domain) {
			continue
		}
		named = name
		if webhook.IsSignedBy(target.WebhookSecrets) {
			recipients = append(recipients, name)
		}
	}
	switch {
	case recipients != nil:
		return recipients, nil
	case named != "":
		return []string{named}, nil // that target refuses the webhook, and counts the refusal
	case webhook.IsSignedBy(appSecrets(cfg)):
		// Shopify tries again, so a shop that is being added loses nothing.
		return nil, usererr.New(usererr.ErrNotFound, "no target has the domain %.80q; add that shop", domain)
	}
	return nil, usererr.New(source.ErrUnverified, "the signature does not match the body under any of the target's webhook_secrets")
}

// appSecrets returns the signing secrets in the config file. It leaves out those of added targets, which may be
// thousands.
func appSecrets(cfg *config.Config) (secrets []string) {
	for _, target := range slices.Concat(slices.Collect(maps.Values(cfg.Templates)), slices.Collect(maps.Values(cfg.Targets))) {
		if !target.Added && !target.IsRESTSource() {
			secrets = append(secrets, target.SigningSecrets()...)
		}
	}
	return secrets
}
