package main

import "strings"

// tool is Waybill or a peer.
type tool string

const (
	waybill     tool = "Waybill"
	riverQueue  tool = "River"
	bare        tool = "Bare `net/http`"
	adminClient tool = "`@shopify/admin-api-client`"
	shopifyNode tool = "shopify-api-node"
	retryable   tool = "go-retryablehttp"
)

// shopClients are the tools that a program might call a shop with.
var shopClients = []tool{waybill, adminClient, shopifyNode, retryable}

// server is a tool on a database.
type server struct {
	tool   tool
	engine engine
	routed bool // it forwards the webhooks that it takes
}

func (s server) String() string {
	name := []string{string(s.tool)}
	if s.engine != "" {
		name = append(name, "on", string(s.engine))
	}
	if s.routed {
		name = append(name, "with a route")
	}
	return strings.Join(name, " ")
}

// judge gives a verdict only for Waybill, as the targets are its own.
func (t tool) judge(parts ...margin) string {
	if t != waybill {
		return ""
	}
	return verdict(parts...)
}
