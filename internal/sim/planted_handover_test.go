package sim

import "github.com/ambit-net/ambit/internal/proto/nodepb"

func bugsInSavedAppends() []plantedBug {
	inLetters := func(change func(*nodepb.Letter)) Options {
		return inMessages(func(envelope *nodepb.Envelope) {
			for _, letter := range envelope.GetLetters().GetLetters() {
				change(letter)
			}
		})
	}
	// The repeat of a patient letter turns into its acknowledgement, whatever the target has stored.
	var last *nodepb.Letter
	acknowledgesUnstored := inMessages(func(envelope *nodepb.Envelope) {
		letters := envelope.GetLetters().GetLetters()
		if len(letters) != 1 || !letters[0].GetPatient() || envelope.GetLetters().GetProof() == nil {
			return
		}
		if letters[0].GetTo() == last.GetTo() && letters[0].GetSerial().String() == last.GetSerial().String() {
			envelope.From, envelope.To = envelope.GetTo(), envelope.GetFrom()
			envelope.Body = &nodepb.Envelope_Delivered{Delivered: last.GetSerial()}
		}
		last = letters[0]
	})
	return []plantedBug{
		{"a patient letter is acknowledged before it is stored", "yard", acknowledgesUnstored, []error{lost}},
		{
			"a transient entity may arrive unstored too", "range",
			inLetters(func(letter *nodepb.Letter) { letter.Patient = letter.GetHandover() != nil }),
			[]error{doubled, resurrected},
		},
		{
			"an early hand-over leaves the entity behind", "yard",
			inLetters(func(letter *nodepb.Letter) {
				for _, e := range letter.GetHandover().GetEntities() {
					e.Whole = e.GetWhole() && letter.GetHandover().GetEarlyFrom() == ""
				}
			}),
			[]error{lost},
		},
	}
}
