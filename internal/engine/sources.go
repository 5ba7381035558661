package engine

import (
	"encoding/json"
	"fmt"
	"log/slog"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/fulfil"
	"github.com/waybill/waybill/internal/core/provider"
	"github.com/waybill/waybill/internal/core/source"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/providers/rest"
	"github.com/waybill/waybill/internal/providers/shopify"
)

// providers gives the inbox what only a provider knows. Another kind of source is added here.
// Its zero value is enough to check a config.
type providers struct {
	targets *target.Registry
	log     *slog.Logger
}

func (p providers) Source(name string, settings *config.Target) (source.Source, error) {
	if settings.IsRESTSource() {
		return rest.NewSource(name, settings, p.targets)
	}
	if settings.Kind != config.Shopify {
		return nil, nil
	}
	return shopify.Source{
		Secrets: settings.WebhookSecrets, ShopDomain: settings.Domain, Log: p.log,
		Client: shopify.Client{Targets: p.targets, Target: name, Version: settings.APIVersion, WaitsIfPaused: true},
	}, nil
}

func (providers) CheckFetch(topic, selection string) error {
	if err := shopify.CheckSelection(shopify.KindOf(topic), selection); err != nil {
		return fmt.Errorf("write it as the inside of a selection, such as \"id name\": %w", err)
	}
	return nil
}

func (providers) CheckMutation(document string) error { return shopify.CheckMutation(document) }

func (providers) CheckQuery(document string) error { return shopify.CheckQuery(document) }

func (providers) Shop(settings *config.Target) fulfil.Shop {
	return shopify.Fulfiller{Version: settings.APIVersion}
}

func (providers) GraphQLRequest(destination *config.Target, document string, variables json.RawMessage) provider.Request {
	return shopify.GraphQL(destination.APIVersion, document, variables)
}
