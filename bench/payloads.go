package main

import (
	"fmt"
	"math/rand/v2"
)

// ordersPath is where a REST target takes an order.
const ordersPath = "/orders"

const skus = 1000

// order is a small write for a REST target. Its key and its SKU are scattered,
// as callers' are, so that they do not always land on the same page of an index.
func order(seed uint64, n int) (key string, body []byte) {
	random := rand.New(rand.NewPCG(seed, uint64(n)))
	return fmt.Sprintf("%016x-%d", random.Uint64(), n), orderBody(random, n, random.IntN(skus))
}

// sortedOrder has its key and its SKU in sequence, which makes a million several
// times quicker to store. Sending a write does not look up either.
func sortedOrder(seed uint64, n int) (key string, body []byte) {
	return fmt.Sprintf("order-%016d", n), orderBody(rand.New(rand.NewPCG(seed, uint64(n))), n, n/skus)
}

func orderBody(random *rand.Rand, n, sku int) []byte {
	return fmt.Appendf(nil,
		`{"ref":"order-%d","currency":"EUR","total":"%d.90","email":"buyer%d@example.com","lines":[{"sku":"MUG-%d","quantity":2,"price":"9.95"}]}`,
		n, random.IntN(500), random.IntN(100_000), sku)
}
