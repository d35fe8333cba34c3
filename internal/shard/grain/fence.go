package grain

import "time"

// An activation that has been replaced must not speak for its grain. Output that follows a commit is safe, since the
// append would fail. Output that needs nothing stored still needs the proof, but not the write: it is enough to read
// where the journal ends, since a successor begins with an append. Whichever leaves first serves, a read or an append.

// maxReadBytes is the longest last record that a fence check reads. Beyond that an append is cheaper, and leaves a short one.
const maxReadBytes = 16 << 10

// FenceCheck numbers the reads and the appends of an activation together.
type FenceCheck uint64

// fence decides when to read the journal's end.
type fence struct {
	// left is the last check to have left, and passed the last to have passed. byAppend is the last append's.
	left, passed, byAppend FenceCheck
	// wanted means that the next check must leave at once. Otherwise it leaves at dueAt, if that is set.
	wanted bool
	dueAt  time.Time
	leftAt time.Time
}

func (f *fence) outstanding() bool { return f.passed < f.left }

func (f *fence) leave(now time.Time) FenceCheck {
	f.left++
	f.wanted, f.dueAt, f.leftAt = false, time.Time{}, now
	return f.left
}

func (f *fence) due(now time.Time) bool {
	return !f.outstanding() && (f.wanted || !f.dueAt.IsZero() && !now.Before(f.dueAt))
}

func (f *fence) wakeAt() time.Time {
	if f.outstanding() {
		return time.Time{}
	}
	return f.dueAt
}

// CheckFence makes every later Send wait for proof that the activation has not been replaced by now. It stores nothing.
func (k *Kernel) CheckFence() { k.outbox.mail.check = k.WantFenceCheck() }

// WantFenceCheck has a check leave as soon as it can, and returns that check for Passed.
func (k *Kernel) WantFenceCheck() FenceCheck {
	k.fence.wanted = true
	return k.fence.left + 1
}

// checkFenceLater lets a replaced activation find that out as soon as a checkpoint would have.
func (k *Kernel) checkFenceLater() {
	if k.fence.dueAt.IsZero() {
		k.fence.dueAt = k.Now.Add(checkpointDelay)
	}
}

func (k *Kernel) FenceChecked(check FenceCheck) { k.fence.passed = max(k.fence.passed, check) }

// Passed reports whether a check, or a later one, has passed.
func (k *Kernel) Passed(check FenceCheck) bool { return k.fence.passed >= check }
