// Package docs_test checks that the manual's links lead somewhere, so that a file cannot move without its mention.
package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	// link matches the target of a relative link, and its anchor.
	link        = regexp.MustCompile(`(?:^|[\s(!*|])\[[^\]]*\]\(([\w./-]*)(?:#([\w-]+))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
	// codeSpan matches inline code, in which a call of a generic function looks like a link.
	codeSpan = regexp.MustCompile("`[^`\n]+`")
	// step matches a row of the table of the way of a set: its file, and the function to start at.
	step = regexp.MustCompile("(?m)^\\| \\d+ \\| \\[(\\S+)\\].*`(\\w+)` \\|$")
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func anchorsOf(page string) (anchors []string) {
	for _, match := range heading.FindAllStringSubmatch(page, -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(match[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	top, _ := filepath.Glob("../../*.md")
	manual, _ := filepath.Glob("../../docs/*.md")
	if len(top) == 0 || len(manual) == 0 {
		t.Fatal("the pages were not found")
	}
	for _, page := range slices.Concat(top, manual) {
		for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(read(t, page), ""), -1) {
			target, anchor := page, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchorsOf(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading for #%s", page, target, anchor)
			}
		}
	}
}

func TestTheWayOfASetNamesFunctionsThatExist(t *testing.T) {
	steps := step.FindAllStringSubmatch(read(t, "../../docs/architecture.md"), -1)
	if len(steps) == 0 {
		t.Fatal("the table was not found")
	}
	for _, match := range steps {
		if file, function := match[1], match[2]; !strings.Contains(read(t, "../../"+file), ") "+function+"(") {
			t.Errorf("%s has no method %s", file, function)
		}
	}
}
