package spelling

import "testing"

func TestAHintGuessesOnlyWhenANameIsNear(t *testing.T) {
	valid := []string{"x", "tick_rate", "bag.gold", "Player"}
	for wrong, want := range map[string]string{
		"tickrate": "did you mean tick_rate?",
		"gold":     "did you mean bag.gold?",
		"PLAYER":   "did you mean Player?",
		"q":        "use one of x, tick_rate, bag.gold, Player",
		"weather":  "use one of x, tick_rate, bag.gold, Player",
	} {
		if got := Hint(wrong, valid); got != want {
			t.Errorf("%s: got %q, want %q", wrong, got, want)
		}
	}
}
