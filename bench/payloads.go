package main

import (
	"fmt"
	"math/rand/v2"
)

// ordersPath is where a REST target takes an order.
const ordersPath = "/orders"

// order is a small write for a REST target. Its key is scattered, as callers'
// keys are, so that it does not always land on the last page of an index.
func order(seed uint64, n int) (key string, body []byte) {
	random := rand.NewPCG(seed, uint64(n))
	return fmt.Sprintf("%016x-%d", random.Uint64(), n), fmt.Appendf(nil,
		`{"ref":"order-%d","currency":"EUR","total":"%d.90","email":"buyer%d@example.com","lines":[{"sku":"MUG-%d","quantity":2,"price":"9.95"}]}`,
		n, random.Uint64()%500, random.Uint64()%100_000, random.Uint64()%1000)
}
