// Package gen writes code for a game: typed access to its world, and the files that it starts from.
// It knows nothing of nodes.
package gen

import (
	"go/parser"
	"go/token"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"unicode"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/game"
)

// scope is the identifiers that are taken, in Go or in TypeScript.
type scope map[string]bool

// claim takes a name, with a number after it if it must.
func (s scope) claim(wanted string) string {
	name := wanted
	for n := 2; s[name]; n++ {
		name = wanted + strconv.Itoa(n)
	}
	s[name] = true
	return name
}

// claimAccessors takes the names of a getter and its setter, and returns the first.
func (s scope) claimAccessors(wanted string) string {
	name := wanted
	for s[name] || s["Set"+name] {
		name += "Field"
	}
	s[name], s["Set"+name] = true, true
	return name
}

// entityMethods returns what a field's accessors must not hide.
func entityMethods() scope {
	taken := scope{"Entity": true}
	for _, t := range []reflect.Type{reflect.TypeFor[game.Entity](), reflect.TypeFor[client.Entity]()} {
		for method := range t.Methods() {
			taken[method.Name] = true
		}
	}
	// These came later, and must not rename the getter of a field that a game has already.
	delete(taken, "Teams")
	delete(taken, "TeamOf")
	return taken
}

func isSeparator(r rune) bool {
	return r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r)
}

// goName makes an exported identifier, which no keyword is: bag.item_id gives BagItemID.
func goName(name string) string {
	var out strings.Builder
	for _, word := range strings.FieldsFunc(name, isSeparator) {
		if word == "id" || word == "url" {
			word = strings.ToUpper(word)
		}
		out.WriteString(strings.ToUpper(word[:1]) + word[1:])
	}
	if token.IsExported(out.String()) {
		return out.String()
	}
	return "X" + out.String()
}

// GoPackage returns the name of the package in a folder, or one that suits the folder if it has none.
func GoPackage(dir string) string {
	paths, _ := filepath.Glob(filepath.Join(dir, "*.go"))
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.PackageClauseOnly)
		if err == nil && filepath.Base(path) != GoFile && !strings.HasSuffix(path, "_test.go") {
			return file.Name.Name
		}
	}
	if absolute, err := filepath.Abs(dir); err == nil {
		dir = absolute
	}
	name := strings.ToLower(strings.Join(strings.FieldsFunc(filepath.Base(dir), isSeparator), ""))
	if !token.IsIdentifier(name) || name == "main" || name == "init" {
		return "world" + name
	}
	return name
}
