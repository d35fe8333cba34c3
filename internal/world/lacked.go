package world

// MissingTypes names the types that a stored fingerprint has and the world does not.
func (w *World) MissingTypes(stored []byte) ([]string, error) {
	theirs, err := decodeFingerprint(stored)
	if err != nil {
		return nil, err
	}
	var lacked []string
	ours := w.fingerprint()
	for id, p := range theirs.Parts {
		if p.Kind == "type" && ours.Parts[id] == nil {
			lacked = append(lacked, p.Name)
		}
	}
	return lacked, nil
}
