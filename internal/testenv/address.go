package testenv

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Systems give the ports from 32768 up to outgoing connections and to listeners on port 0, and leave these alone.
const firstPort, portCount = 20000, 12000

// FreeAddress returns a loopback address for a server that a test will start, perhaps more than once. No other
// test, in this process or another, gets the same address until this test has ended.
func FreeAddress(tb testing.TB) string {
	tb.Helper()
	var err error
	for range 100 {
		address := fmt.Sprint("127.0.0.1:", firstPort+rand.IntN(portCount))
		var reservation net.PacketConn
		if reservation, err = reserve(address); err == nil {
			tb.Cleanup(func() { reservation.Close() })
			return address
		}
	}
	tb.Fatal("no port is free: ", err)
	return ""
}

// reserve binds an address's UDP port, which only one test can hold and which leaves the TCP port free for its server.
func reserve(address string) (net.PacketConn, error) {
	reservation, err := new(net.ListenConfig).ListenPacket(context.Background(), "udp", address)
	if err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(context.Background(), "tcp", address)
	if err != nil {
		reservation.Close()
		return nil, err
	}
	return reservation, listener.Close()
}
