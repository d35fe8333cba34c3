package gen

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/world"
)

// .ci/csharp compiles and runs what is generated. These tests have what a compiler cannot see.

func TestNoGeneratedMemberHidesOneOfTheCSharpEntity(t *testing.T) {
	source, err := os.ReadFile("../../../client/csharp/Runtime/Replica/Entity.cs")
	if err != nil {
		t.Fatal(err)
	}
	members := regexp.MustCompile(`(?m)^ {8}(?:public|protected) [^=({\n]* ([A-Z]\w*)(?:<T>)?(?:\(|;| [={])`).FindAllSubmatch(source, -1)
	if len(members) < 20 {
		t.Fatalf("only %d members were found", len(members))
	}
	for _, member := range members {
		if name := string(member[1]); name != "Entity" && !csScope(csEntityMembers)[name] {
			t.Errorf("add %s to csEntityMembers", name)
		}
	}
}

func TestTextInGeneratedCSharpStaysText(t *testing.T) {
	w, err := world.LoadDir("awkward")
	if err != nil {
		t.Fatal(err)
	}
	w.Name = "9 \"\\\n\u2028😀"
	w.Maps[0].Name = w.Name
	code, err := CSharp(w)
	if err != nil {
		t.Fatal(err)
	}
	const quoted = `"9 \u0022\u005c\u000a\u2028\ud83d\ude00"`
	for _, want := range []string{"the world " + quoted + ". DO NOT EDIT.\n", "\nnamespace X9\n", "const string X9 = " + quoted + ";"} {
		if !strings.Contains(string(code), want) {
			t.Errorf("no %s in:\n%s", want, code)
		}
	}
}
