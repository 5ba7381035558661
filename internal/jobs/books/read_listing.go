package books

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/tidwall/gjson"

	"github.com/waybill/waybill/internal/core/config"
	"github.com/waybill/waybill/internal/core/flow"
	"github.com/waybill/waybill/internal/core/lane"
	"github.com/waybill/waybill/internal/core/target"
	"github.com/waybill/waybill/internal/lib/jq"
	"github.com/waybill/waybill/internal/providers/rest"
	"github.com/waybill/waybill/internal/providers/shopify"
)

var (
	usesStart = regexp.MustCompile(`\$(from|first_day)\b`)
	usesEnd   = regexp.MustCompile(`\$(to|last_day)\b`)
	// decimalText is checked before the library parses a number, since the library would write out an exponent of any size.
	decimalText  = regexp.MustCompile(`^[-+]?(\d{1,40}(\.\d{0,40})?|\.\d{1,40})([eE][+-]?\d{1,2})?$`)
	currencyCode = regexp.MustCompile(`^[A-Z]{3}$`)
)

// listing reads one kind of record from the ERP's API.
type listing struct {
	pages                         *rest.Listing
	order, amount, currency, date *jq.Expr // the last two may be nil
	// isBounded means that the request names both ends of the period, so the ERP dates all that it lists inside it.
	isBounded bool
}

func compileListing(settings *config.BooksListing, definitions *jq.Definitions) (l *listing, err error) {
	compile := func(key, source string) *jq.Expr {
		if source == "" {
			return nil
		}
		expr, failure := definitions.Compile(source)
		if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", key, failure))
		}
		return expr
	}
	request := fmt.Sprint(settings.Path, " ", settings.Transform, " ", settings.Headers)
	l = &listing{
		order: compile("order", settings.Order), amount: compile("amount", settings.Amount),
		currency: compile("currency", settings.Currency), date: compile("date", settings.Date),
		isBounded: usesStart.MatchString(request) && usesEnd.MatchString(request),
	}
	pages, failure := rest.CompileListing(settings.Listing, definitions, "$from", "$to", "$first_day", "$last_day")
	l.pages = pages
	return l, errors.Join(err, failure)
}

// readListing gives put each record of one of the ERP's listings, with its key.
func (c *check) readListing(ctx context.Context, k kind, put func(key string, r record) error) error {
	settings := c.settings.Listings()[string(k)]
	if settings == nil {
		return errors.New("it has left the config")
	}
	l, err := compileListing(settings, c.settings.Definitions)
	if err != nil {
		return err
	}
	walk := l.pages.Walk(c.config().Targets[c.settings.Target].URL, flow.Scope{
		"$from": shopify.JSON(c.period.start().UTC().Format(time.RFC3339)), "$to": shopify.JSON(c.period.end().UTC().Format(time.RFC3339)),
		"$first_day": shopify.JSON(c.period.firstDay()), "$last_day": shopify.JSON(c.period.lastDay()),
	})
	return walk.Each(ctx, c.Targets, target.Read{Target: c.settings.Target, Priority: lane.Low}, func(page rest.Page) error {
		for i, item := range page.Items {
			r, err := l.readRecord(item, c.period)
			if err != nil {
				return fmt.Errorf("record %d of page %d: %w", i+1, walk.Progress.Pages, err)
			}
			if item.Get("id").String() != "" {
				r.Digest, r.Page = fmt.Sprintf("%x", sha256.Sum256([]byte(item.Raw)))[:16], walk.Progress.Pages
			}
			if err := put(referenceKey(r.Order), r); err != nil {
				return err
			}
		}
		return nil
	})
}

func (l *listing) readRecord(item gjson.Result, p period) (r record, err error) {
	text := func(key string, expr *jq.Expr) string {
		value, failure := textOf(expr, item)
		if failure != nil && err == nil {
			err = fmt.Errorf("%s: %w", key, failure)
		}
		return value
	}
	r.Order = text("order", l.order)
	amount, currency, date := text("amount", l.amount), text("currency", l.currency), text("date", l.date)
	if err != nil {
		return r, err
	}
	r.Amount, err = parseAmount(amount)
	if err != nil {
		return r, fmt.Errorf("amount: for the order %.40q, %w", r.Order, err)
	}
	r.Currency, err = readCurrency(currency)
	if err != nil {
		return r, fmt.Errorf("currency: %w", err)
	}
	if l.isBounded && l.date == nil {
		r.Dating = datedInside
		return r, nil
	}
	r.Dating, err = dateOrder{}.dating(date, p)
	if err != nil {
		return r, fmt.Errorf("date: %w", err)
	}
	return r, nil
}

// textOf returns the text or the number that an expression gives. It returns "" for a nil expression, for null, and
// for false, which some ERPs give for an empty field.
func textOf(expr *jq.Expr, item gjson.Result) (string, error) {
	if expr == nil {
		return "", nil
	}
	encoded, err := expr.Only([]byte(item.Raw))
	switch value := gjson.ParseBytes(encoded); {
	case errors.Is(err, jq.ErrNoValue), value.Type == gjson.False:
		return "", nil
	case err != nil:
		return "", err
	case value.Type == gjson.Number:
		return value.Raw, nil
	case value.Type == gjson.String:
		return strings.TrimSpace(strings.ReplaceAll(value.Str, "\x00", "")), nil
	default:
		return "", fmt.Errorf("it gives %.60s, and not text or a number", value.Raw)
	}
}

func readCurrency(text string) (string, error) {
	code := strings.ToUpper(text)
	if code != "" && !currencyCode.MatchString(code) {
		return "", fmt.Errorf("%.40q is not a currency's code, such as USD", text)
	}
	return code, nil
}

func parseAmount(text string) (decimal.Decimal, error) {
	if !decimalText.MatchString(text) {
		return decimal.Zero, fmt.Errorf(`%.40q is not a decimal such as "19.90", of up to 40 digits on each side of the point`, text)
	}
	return decimal.NewFromString(text)
}
