// Package predict hides a network's delay from a player. A game describes what a player steers as a
// [Model], registers it with a [Manager], calls [Manager.Frame] once a frame, and draws entities
// where [Manager.At] says. What the player owns answers to input at once and is corrected smoothly
// if the authority disagrees. Other entities glide between the states that arrive.
//
// The package knows a client's replica, and nothing of groups or nodes. It starts no goroutine and
// reads no clock.
package predict
