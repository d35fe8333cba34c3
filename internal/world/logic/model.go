package logic

import "github.com/ambit-net/ambit/internal/world/schema"

// Model is the authority's side of prediction. It only works steps out, and the group decides which to take.
type Model struct {
	Field *schema.Field
	// Check refuses an input that Step could not read.
	Check func(input []byte) error
	// Step works out the step on an input, and Idle the one for when no input has come.
	Step func(s Scope, e Entity, input []byte) Step
	Idle func(s Scope, e Entity) Step
}

// Step is where a step leads.
type Step struct {
	// State is in protobuf's encoding.
	State []byte
	At    [3]float64
	// Displaced means that something else had moved the entity since the step before.
	Displaced bool
	// Read is a hash of the fields that the step has read.
	Read uint64
}

// InputHook sees an input just before its step.
type InputHook func(s Scope, e Entity, input []byte, call Call)
