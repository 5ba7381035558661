package api

// BooksKinds are the kinds of record that a check of the books can compare.
var BooksKinds = [...]string{"orders", "payments", "refunds"}

// BooksOptions starts a check of the books. With no month and no dates, it covers the last days that the config names.
type BooksOptions struct {
	Month string `json:"month,omitempty" doc:"Such as 2026-12, or this, or last."`
	From  string `json:"from,omitempty" doc:"The first day, in the shop's time zone, such as 2026-12-01."`
	To    string `json:"to,omitempty" doc:"The last day; today by default."`
	// The keys of Files are among BooksKinds.
	Files map[string]BooksFile `json:"files,omitempty" doc:"Exports that take the place of listings, under orders, payments or refunds."`
}

// BooksFile is an uploaded export of an ERP's orders, payments or refunds.
type BooksFile struct {
	FileID   string            `json:"file_id"`
	Encoding string            `json:"encoding,omitempty" doc:"Of a file that is not Unicode, such as windows-1252."`
	Decimal  string            `json:"decimal,omitempty" enum:"point,comma" doc:"The decimal mark, which settles numbers such as 1,234."`
	Sheet    string            `json:"sheet,omitempty" doc:"Which sheet of a workbook to read."`
	Map      map[string]string `json:"map,omitempty" doc:"From a heading in the file to Order, Amount, Currency or Date."`
}

// BooksSection is one [books.NAME] section of the config.
type BooksSection struct {
	Name     string   `json:"name"`
	Shop     string   `json:"shop"`
	Target   string   `json:"target,omitempty"`
	Listings []string `json:"listings" nullable:"false" doc:"Those of orders, payments and refunds that need no file."`
	Schedule string   `json:"schedule"`
}

// BooksCounts counts orders. An order with several differences counts once, under the first of them.
type BooksCounts struct {
	Matched    int `json:"matched"`
	Missing    int `json:"missing"`
	Doubled    int `json:"doubled"`
	Differs    int `json:"differs"`
	Unexpected int `json:"unexpected"`
	Pending    int `json:"pending" doc:"Still on their way to the ERP."`
}

// Wrong returns how many orders need a person.
func (c BooksCounts) Wrong() int { return c.Missing + c.Doubled + c.Differs + c.Unexpected }

// Books is the progress and the result of a check of the books.
type Books struct {
	BooksCounts
	Passed     bool         `json:"passed" doc:"The run is done and not incomplete, and every order matches."`
	Incomplete bool         `json:"incomplete,omitempty" doc:"The shop hides old orders from the app, with any payments and refunds of theirs in the period."`
	Stage      string       `json:"stage,omitempty" doc:"What a run that is not done has reached."`
	From       string       `json:"from,omitempty" doc:"The first day. It is known once the shop has given its time zone."`
	To         string       `json:"to,omitempty" doc:"The last day."`
	Zone       string       `json:"zone,omitempty"`
	Checked    []string     `json:"checked" nullable:"false" doc:"Which of orders, payments and refunds are compared."`
	Totals     []BooksTotal `json:"totals" nullable:"false"`
	Notes      []string     `json:"notes,omitempty"`
}

// BooksTotal adds up one kind of record in one currency. The amounts are decimals.
type BooksTotal struct {
	Kind       string `json:"kind" enum:"orders,payments,refunds"`
	Currency   string `json:"currency"`
	Shop       string `json:"shop"`
	ERP        string `json:"erp"`
	Difference string `json:"difference" doc:"The ERP's less the shop's. The six amounts that follow add up to it."`
	Explained  string `json:"explained" doc:"Of orders that match, such as one that was edited after the ERP took it."`
	Missing    string `json:"missing"`
	Doubled    string `json:"doubled"`
	Differs    string `json:"differs"`
	Unexpected string `json:"unexpected"`
	Pending    string `json:"pending"`
}

// Difference is an order's total, payments or refunds on which the shop and the ERP do not agree.
type Difference struct {
	Order    string `json:"order" doc:"Its name in the shop, or else what the ERP calls it."`
	Resource string `json:"resource,omitempty" doc:"Its global id, if the shop has it."`
	Date     string `json:"date,omitempty" doc:"The day that it was placed."`
	Kind     string `json:"kind" enum:"orders,payments,refunds"`
	Result   string `json:"result" enum:"missing,doubled,differs,unexpected,pending"`
	Currency string `json:"currency"`
	Shop     string `json:"shop"`
	ERP      string `json:"erp"`
	Detail   string `json:"detail" doc:"What each side has."`
	Cause    string `json:"cause,omitempty" doc:"What Waybill's routes did with the order."`
}
