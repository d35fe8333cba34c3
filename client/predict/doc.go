// Package predict hides a network's delay from a player. A game describes what a player steers as a
// [Model], registers it with a [Manager], calls [Manager.Frame] once a frame, and draws entities
// where [Manager.At] says. What the player owns answers to input at once and is corrected smoothly
// if the authority disagrees. Other entities glide between the states that arrive.
//
// Inside, each model has a store of instances, one for each entity. The client's callbacks queue updates for it
// (updates.go). Each frame applies those, and then runs the services that each instance needs (services.go):
// local.go and rollback.go for what is predicted, timeline.go for the rest, and finalise.go to smooth corrections.
// Last come what the player carries (cargo.go), and what comes, goes and happens on the drawn clock (drawable.go,
// events.go). Predicted spawns are in spawn.go, and what the origin and looping maps need in coordinates.go.
//
// The package knows a client's replica, and nothing of groups or nodes. It starts no goroutine and
// reads no clock.
package predict
