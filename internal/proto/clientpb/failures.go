package clientpb

// Passing reports whether a failure is the cluster's and not the command's. The command was not applied, no key
// remembers the failure, and a repeat is a new attempt.
func (x *Failure) Passing() bool {
	return x.GetCode() == Code_CODE_UNAVAILABLE || x.GetCode() == Code_CODE_RATE_LIMITED
}

// Earlier returns whichever of two failures of a transaction concerns the earlier command. Either may be nil.
func (x *Failure) Earlier(other *Failure) *Failure {
	if x == nil || other != nil && other.GetIndex() < x.GetIndex() {
		return other
	}
	return x
}
