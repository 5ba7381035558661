package config

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"
)

// The syncs that a feed can run.
const (
	SyncStock    = "stock"
	SyncProducts = "products"
)

const (
	defaultStockStaleAfter = 24 * time.Hour
	// defaultProductsStaleAfter is long because prices may rightly stay the same for weeks.
	defaultProductsStaleAfter = 30 * 24 * time.Hour
)

// Feed keeps a shop's stock or products in step with a source.
type Feed struct {
	// What the feed keeps in step: `"stock"`, or `"products"` for prices and the rest of a catalog.
	// Default: The feed's name
	Sync string `toml:"sync" jsonschema:"enum=stock,enum=products"`
	// The shop to update, which must be in the config file.
	// Default: The only shop
	To string `toml:"to"`
	Schedule

	// A folder on this machine, whose newest file the feed reads.
	Folder string `toml:"folder"`
	// A pattern for the names in `folder`, such as `"stock*.csv"`, in any letter case. A stock feed and a feed of products that
	// share a folder must each have one.
	// Default: Any `.csv`, `.tsv`, `.txt`, `.xlsx`, `.xls`, `.jsonl`, `.ndjson` or `.json` file
	Files string `toml:"files"`
	// How long a file must have stayed the same before it is read, so that a half-written one is not.
	// Default: A tenth of `every`, from 2 s to 30 s; 30 s with `cron`; 2 s by hand
	Settle Duration `toml:"settle"`

	// A REST target to read, in place of `folder`. With `row` the request is a listing, and without it the reply is a file.
	From string `toml:"from"`
	Listing
	// An expression that makes a row of each listed record, such as `"{SKU: .code, Quantity: .quantity}"`.
	Row string `toml:"row"`

	// [Holds](feeds.md#guards) a run whose data has fewer rows than this number, or than this share of the last data that was
	// applied. `"off"` turns the guard off.
	// Default: `"90%"`
	MinRows Limit `toml:"min_rows"`
	// Holds a run in which a price would move by more than this share, or go to 0. `"off"` turns the guard off.
	// Default: `"50%"`
	MaxPriceChange Limit `toml:"max_price_change"`
	// Holds a run in which more quantities would go to 0 than this number, or than this share of those in stock. `"off"` turns the
	// guard off.
	// Default: `"25%"`
	MaxZeroed Limit `toml:"max_zeroed"`
	// How long no new file may come before the feed is [silent](feeds.md#silent-and-stale-feeds). Set it if files come less often
	// than the feed looks.
	// Default: Two of the schedule's times, and at least an hour
	SilentAfter Duration `toml:"silent_after"`
	// How long the data may stay the same, however often it is saved again, before the feed is stale.
	// Default: 24 hours for stock, and 30 days for products
	StaleAfter Duration `toml:"stale_after"`

	// The [options](#options-of-a-feed) of the feed's sync.
	Options FeedOptions `toml:"options"`
}

// FeedOptions holds the flags of a feed's sync.
type FeedOptions struct {
	// The encoding of a file that is not Unicode, such as `"windows-1252"`.
	Encoding string `toml:"encoding"`
	// The decimal separator, `"point"` or `"comma"`, which settles numbers such as 1,234.
	Decimal string `toml:"decimal" jsonschema:"enum=point,enum=comma"`
	// The sheet of a workbook to read.
	Sheet string `toml:"sheet"`
	// The file's own headings, each with the column that it stands for, as in `{ "Item no" = "SKU" }`.
	Map map[string]string `toml:"map"`
	// The location of the quantities, if the file does not say.
	Location string `toml:"location"`
	// Applies only this many changes in each run.
	Limit int `toml:"limit"`
	// Holds a run in which more rows would change than this number or share.
	MaxChange Limit `toml:"max_change"`
	StockOptions
	ProductOptions
}

// StockOptions holds the flags that only a stock sync has.
type StockOptions struct {
	// What the data counts, if it does not say: `"available"` or `"on_hand"`.
	Quantity string `toml:"quantity" jsonschema:"enum=available,enum=on_hand"`
	// What to do with a quantity that has [also changed in the shop](stock.md): `"skip"`, `"delta"` or `"overwrite"`.
	// Default: `"skip"`
	OnConflict string `toml:"on_conflict" jsonschema:"enum=skip,enum=delta,enum=overwrite"`
	// Says that the source counts each sale within this time, so its quantity settles a conflict once the shop's has been still for
	// that long.
	SourceLag Duration `toml:"source_lag"`
	// Stocks an item at a location that does not have it yet.
	// Default: `false`
	Activate bool `toml:"activate"`
	// Gives a row's quantity to each of the variants that have its SKU.
	// Default: `false`
	SharedSKUs bool `toml:"shared_skus"`
}

// ProductOptions holds the flags that only a catalog sync has.
type ProductOptions struct {
	// The heading of the source's own key for each product.
	IDColumn string `toml:"id_column"`
	// The metafield in which the shop keeps that key, as `namespace.key`.
	// Default: `"waybill.source_id"`
	IDMetafield string `toml:"id_metafield"`
	// Deletes the variants, images, metafields and collection memberships that the data's products do not list.
	// Default: `false`
	Prune bool `toml:"prune"`
	// Consents to the deletions of `prune`, which would otherwise hold the run. It overrides no guard.
	// Default: `false`
	Yes bool `toml:"yes"`
	// Sends again the values that the shop has ignored before.
	// Default: `false`
	Rewrite bool `toml:"rewrite"`
	// Whether to write through [bulk operations](bulk.md) or with single calls.
	// Default: Chosen by how many products change
	Bulk *bool `toml:"bulk"`
}

// Limit is a number or a share, written like 200, "200" or "10%". Both false and "off" mean no limit.
type Limit struct{ Text string }

// UnmarshalText implements encoding.TextUnmarshaler.
func (l *Limit) UnmarshalText(text []byte) error {
	l.Text = strings.ReplaceAll(string(text), " ", "")
	if strings.EqualFold(l.Text, "off") || l.Text == "false" {
		l.Text = "off"
	}
	return nil
}

func (c *Config) fillFeeds() {
	shops := c.shopNames()
	for name, f := range c.Feeds {
		setDefault(&f.Sync, name)
		f.Sync = strings.ToLower(f.Sync)
		if len(shops) == 1 {
			setDefault(&f.To, shops[0])
		}
		if f.Sync == SyncStock {
			setDefault(&f.StaleAfter.Duration, defaultStockStaleAfter)
		}
		setDefault(&f.StaleAfter.Duration, defaultProductsStaleAfter)
		f.Options.Quantity = strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToLower(f.Options.Quantity))
	}
}

func (c *Config) validateFeeds(p *problems) {
	for _, name := range sortedKeys(c.Feeds) {
		f, key := c.Feeds[name], "feeds."+name
		p.requireName(name, key)
		p.require(f.Sync == SyncStock || f.Sync == SyncProducts, key+".sync", `use "stock", or "products" for prices and the rest of a catalog`)
		p.require(c.isShop(f.To), key+".to", "name a Shopify shop in this file")
		f.Schedule.validate(p, key)
		switch {
		case (f.Folder == "") == (f.From == ""):
			p.require(false, key, "give one source: a folder, or from and a path")
		case f.Folder != "":
			f.validateFolder(p, key)
			p.require(f.Files != "" || !c.sharesFolder(f), key+".files",
				`a feed of the other sync reads the same folder; say which files are this one's, such as "%s*.csv"`, name)
		default:
			source := c.Targets[f.From]
			p.require(source != nil && source.Kind != Shopify, key+".from", "name a REST target in this file")
			f.validateRequest(p, key)
		}
		f.validateOptions(p, key)
	}
}

// sharesFolder reports whether a feed of the other sync has the same folder. Its newer files would hide this feed's.
func (c *Config) sharesFolder(f *Feed) bool {
	for _, other := range c.Feeds {
		if other.Sync != f.Sync && other.Folder != "" && filepath.Clean(other.Folder) == filepath.Clean(f.Folder) {
			return true
		}
	}
	return false
}

func (f *Feed) validateFolder(p *problems, key string) {
	p.require(!strings.Contains(f.Folder, "://"), key+".folder", "it is a folder on this machine; for a file that is served, add a REST target, and use from and path")
	p.require(reflect.ValueOf(f.Listing).IsZero() && f.Row == "", key, "path, row and the other keys of a request go with from, not with folder")
	_, err := filepath.Match(f.Files, "")
	p.require(err == nil && !strings.Contains(f.Files, "/"), key+".files", `write a pattern for the names in the folder, such as "stock*.csv"`)
}

func (f *Feed) validateRequest(p *problems, key string) {
	f.Listing.validate(p, key)
	p.require(f.Files == "" && f.Settle.Duration == 0, key, "files and settle go with folder, not with from")
	p.require(f.Row != "" || f.Items+f.Listing.Next+f.Cursor+f.CursorParam == "", key+".row",
		`add a jq expression that makes a row of each record, such as "{SKU: .code, Quantity: .quantity}"`)
}

func (f *Feed) validateOptions(p *problems, key string) {
	o := f.Options
	if f.Sync == SyncStock {
		p.require(o.ProductOptions == ProductOptions{}, key+".options", `it has an option that only sync = "products" takes; remove that`)
		p.require(f.MaxPriceChange.Text == "", key+".max_price_change", "a stock feed sets no prices; remove it")
	}
	if f.Sync == SyncProducts {
		p.require(o.StockOptions == StockOptions{}, key+".options", `it has an option that only sync = "stock" takes; remove that`)
		p.require(f.MaxZeroed.Text == "", key+".max_zeroed", "a feed of products changes no stock; remove it")
	}
	key += ".options."
	p.require(slices.Contains([]string{"", "point", "comma"}, o.Decimal), key+"decimal", `use "point" or "comma"`)
	p.require(slices.Contains([]string{"", "available", "on_hand"}, o.Quantity), key+"quantity", `use "available" or "on_hand"`)
	p.require(slices.Contains([]string{"", "skip", "delta", "overwrite"}, o.OnConflict), key+"on_conflict", `use "skip", "delta" or "overwrite"`)
	p.require(o.SourceLag.Duration == 0 || o.OnConflict == "" || o.OnConflict == "skip", key+"source_lag",
		"it is for a source that counts the shop's sales, and on_conflict for one that does not; give one of them")
}
