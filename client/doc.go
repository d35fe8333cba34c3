// Package client is Ambit's Go SDK. A [Client] keeps a live replica of the entities in its view,
// tells a [Listener] what changes, sends commands, and reconnects by itself.
//
// Every method of a Client and of an [Entity] may be called from any goroutine and from callbacks.
// Callbacks run one at a time, on a goroutine of the client or, with [Options.Manual], inside
// [Client.Poll].
//
// The package knows the client protocol, and nothing of groups or nodes.
package client
