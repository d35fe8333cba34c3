package wire

// A revision is an addition to a version of the protocol. A Hello names the newest that its client reads.
const (
	// RevisionLinks brings heartbeats, pieces and news of a stall.
	RevisionLinks = 1
	// Revision is the newest.
	Revision = RevisionLinks
)

// MaxHelloOwned is how many entities a Hello may ask after.
const MaxHelloOwned = 1024
