# How a Shopify order looks in Tryton 6.0. waybill.toml says when each of these calls is made.

# The id of the Tryton company that sells.
def company: 1;

# The id of the warehouse whose stock the shop sells. With a wrong id Tryton answers 0 for everything, so try the feed with --dry-run.
def warehouse: 5;

# Tryton's JSON-RPC. It reports errors as JSON only if the body has exactly these three keys.
def call($method; $params): {id: 1, method: "model.\($method)", params: ($params + [{company: company}])};
def search($model; $domain; $fields): call("\($model).search_read"; [$domain, 0, null, [["id", "ASC"]], $fields]);
def create($model; $record): call("\($model).create"; [[$record]]);
def error_message: if .error[0] == "UserWarning" then .error[1][1] else .error[1][0] end;

def present: select(. != null and . != "");
def joined($separator): map(present) | join($separator) | present // null;

# Customers. All orders with no email share one party.

def guest_code: "SHOPIFY-GUEST";
def buyer: (.email | present) // (.customer.email | present) // "guest" | ascii_downcase;

# Tryton's "=" minds letter case. Its "ilike" does not, but takes "_" for any character, so party_ids compares again.
def search_party($buyer):
  if $buyer == "guest" then ["code", "=", guest_code]
  else ["contact_mechanisms", "where", [["type", "=", "email"], ["value", "ilike", ($buyer | gsub("[%\\\\]"; "_"))]]]
  end
  | search("party.party"; [.]; ["contact_mechanisms.value"]);

def party_ids($buyer):
  .result[] | select($buyer == "guest" or any(.["contact_mechanisms."][].value | strings; ascii_downcase == $buyer)) | .id;

def create_party($buyer):
  if $buyer == "guest" then {name: "Shopify guest", code: guest_code}
  else {
    name: (([.customer.first_name, .customer.last_name] | joined(" ")) // (.billing_address.name | present) // $buyer),
    contact_mechanisms: [["create", [{type: "email", value: $buyer}]]]
  } end
  | create("party.party"; .);

# Addresses. Tryton wants both on every sale, so an order with none gets an empty one.

def address: {
  party_name: ([.name, .company] | joined(", ")),
  street: ([.address1, .address2] | joined("\n")),
  postal_code: ([.zip] | joined("")),
  city: ([.city, .province_code] | joined(", ")),
  country: ([.country_code] | joined(""))
};
def addresses:
  {use: "invoice", address: (.billing_address // .shipping_address | address)},
  {use: "shipment", address: (.shipping_address // .billing_address | address)};

def search_country($code): search("country.country"; [["code", "=", $code]]; ["code"]);
def address_record($party; $countries): .party = $party | .country |= if . then $countries[.] else null end;
def search_address($party; $countries):
  search("party.address"; address_record($party; $countries) | to_entries | map([.key, "=", .value]); ["party"]);
def create_address($party; $countries): create("party.address"; address_record($party; $countries));

# Lines.

def amounts: order_amounts("shop");
def tax_code: "SHOPIFY-TAX";

# A line with no SKU is booked to a product named for its kind, such as SHOPIFY-SHIPPING.
def product_code: (.sku | present) // "SHOPIFY-\(.kind | ascii_upcase)";

# Tryton multiplies a unit price by the quantity. So three units for 10.00 become two at 3.33 and one at 3.34.
def priced_lines($currency):
  (.net | minor($currency)) as $net
  | ($net % .quantity) as $dearer
  | (($net - $dearer) / .quantity) as $price
  | {code: product_code, description: .title}
    + ({quantity: (.quantity - $dearer), unit_price: ($price | major($currency))},
       {quantity: $dearer, unit_price: ($price + 1 | major($currency))})
  | select(.quantity > 0);

# Tryton would work out and round a percentage in its own way. The tax product instead costs nothing
# and bears a fixed tax of one cent, so its quantity carries Shopify's tax to the tax account exactly.
def tax_line:
  .currency as $currency
  | {code: tax_code, description: "Tax charged by Shopify", quantity: (.tax | minor($currency)), unit_price: "0"}
  | select(.quantity != 0);

# A line can keep some money after all its units are returned. Nothing is shipped for it.
def with_units: if .quantity == 0 then . + {kind: "adjustment", sku: null, quantity: 1} else . end;

def sale_lines: amounts | .currency as $currency | (.lines[] | with_units | priced_lines($currency)), tax_line;
def product_codes: sale_lines.code;

def search_product($code):
  search("product.product"; [["code", "=", $code], ["salable", "=", true]]; ["sale_uom", "account_category.customer_taxes_used"]);

def line_record($products):
  $products[.code] as $product
  | {product: $product.id, unit: $product.sale_uom, description, quantity, unit_price}
    + if .code == tax_code then {taxes: [["add", $product["account_category."].customer_taxes_used]]} else {} end;

# Sales.

def sale_description: "Shopify order";
def search_sale: search("sale.sale"; [["reference", "=", .name], ["company", "=", company]]; ["reference"]);

def create_sale($party; $addresses; $products):
  create("sale.sale"; {
    reference: .name,
    description: sale_description,
    sale_date: (.processed_at // .created_at)[:10],
    party: $party,
    invoice_address: $addresses.invoice,
    shipment_address: $addresses.shipment,
    lines: [["create", [sale_lines | line_record($products)]]]
  });

def read_totals($sale): search("sale.sale"; [["id", "=", $sale]]; ["total_amount", "currency.code"]);

def agreed_total($order):
  ($order | amounts) as $shopify
  | {total: .total_amount.decimal, currency: .["currency."].code} as $tryton
  | if $tryton.currency == $shopify.currency and ($tryton.total | decimal_cmp($shopify.total)) == 0 then $shopify.total
    else error("the sale's total in Tryton is \($tryton.total) \($tryton.currency), but Shopify's is \($shopify.total) \($shopify.currency)")
    end;

def search_confirmed_sales($first_day; $last_day; $offset):
  call("sale.sale.search_read"; [
    [["company", "=", company], ["state", "in", ["confirmed", "processing", "done"]], ["sale_date", ">=", $first_day], ["sale_date", "<=", $last_day]],
    $offset, 500, [["id", "ASC"]],
    ["reference", "description", "total_amount", "currency.code"]
  ]);

def read_state($sale): search("sale.sale"; [["id", "=", $sale]]; ["number", "state"]);
def press($button; $sale): call("sale.sale.\($button)"; [[$sale]]);

# Shipments. Tryton takes a time as "2026-12-01 14:00:00" in UTC, and gives one as an object.

def epoch: ([.year, .month - 1, .day, .hour, .minute, .second, 0, 0] | mktime) + .microsecond / 1e6;

def search_shipments($since; $offset):
  call("stock.shipment.out.search_read"; [
    [["company", "=", company], ["state", "=", "done"], ["write_date", ">=", ($since | fromdate | strftime("%Y-%m-%d %H:%M:%S"))]],
    $offset, 100, [["id", "ASC"]],
    ["number", "reference", "write_date", "outgoing_moves.state", "outgoing_moves.quantity", "outgoing_moves.product.code",
     "outgoing_moves.sale.reference", "outgoing_moves.sale.description"]
  ]);

# Tryton also ships sales that did not come from the shop. One that someone keyed in from the shop has only its reference to show that.
def is_from_shop: (.reference | present) and (.description == sale_description or (.reference | startswith("#")));
def shipped_moves: .["outgoing_moves."][] | select(.state == "done" and .quantity > 0 and (.["sale."] | is_from_shop));
def shipped_lines: [shipped_moves | {sku: .["product."].code, quantity}];

def order_names: [shipped_moves["sale."].reference] | unique;
def order_name: order_names | if length == 1 then .[0] else error("it ships several orders at once: \(join(", "))") end;

# Stock. Tryton works out a product's quantity for the locations that the call's context names.

def search_stock($offset):
  call("product.product.search_read"; [
    [["type", "=", "goods"], ["salable", "=", true], ["consumable", "=", false], ["code", "!=", null]],
    $offset, 500, [["id", "ASC"]], ["code", "quantity"]
  ])
  | .params[-1].locations = [warehouse];
