package gen

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"
)

const modulePath = "github.com/ambit-net/ambit"

// SDK says where a game gets Ambit's packages: from a checkout in Dir, or else at a published Version.
type SDK struct{ Dir, Version string }

// FindSDK takes a checkout's folder, or with none finds what this binary was built from.
func FindSDK(dir string) (SDK, error) {
	if dir != "" {
		if !isCheckout(dir) {
			return SDK{}, fmt.Errorf("%s has no go.mod of %s; give --sdk the top folder of a clone", dir, modulePath)
		}
		dir, err := filepath.Abs(dir)
		return SDK{Dir: dir}, err
	}
	// A build from a clone may have a version too, but only a fetched module has a sum.
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Path == modulePath && info.Main.Sum != "" {
		return SDK{Version: info.Main.Version}, nil
	}
	_, source, _, _ := runtime.Caller(0)
	binary, _ := os.Executable()
	here, _ := os.Getwd()
	for _, dir := range []string{source, binary, here} {
		for ; filepath.IsAbs(dir) && dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if isCheckout(dir) {
				return SDK{Dir: filepath.Clean(dir)}, nil
			}
		}
	}
	return SDK{}, errors.New("this binary is of no published version, and its source is not here; pass --sdk with the folder of a clone of Ambit")
}

var (
	moduleLine  = regexp.MustCompile(`(?m)^module ` + regexp.QuoteMeta(modulePath) + `\s`)
	goLine      = regexp.MustCompile(`(?m)^go \S+`)
	requirement = regexp.MustCompile(`(?m)^(?:require |\t)(\S+ v\S+)`)
)

func isCheckout(dir string) bool {
	text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	return err == nil && moduleLine.Match(text)
}

// moduleFiles returns the go.mod of a game. With a checkout it is complete and has its go.sum, so the
// first build needs nothing that Ambit's own did not.
func (s SDK) moduleFiles(module string) (map[string][]byte, error) {
	var out bytes.Buffer
	if s.Dir == "" {
		release := strings.TrimPrefix(regexp.MustCompile(`go[\d.]+`).FindString(runtime.Version()), "go")
		fmt.Fprintf(&out, "module %s\n\ngo %s\n\nrequire %s %s\n", module, release, modulePath, s.Version)
		return map[string][]byte{"go.mod": out.Bytes()}, nil
	}
	ours, err := os.ReadFile(filepath.Join(s.Dir, "go.mod"))
	if err != nil {
		return nil, err
	}
	fmt.Fprintf(&out, "module %s\n\n%s\n\nrequire %s v0.0.0\n\nreplace %[3]s => %q\n\nrequire (\n", module, goLine.Find(ours), modulePath, filepath.ToSlash(s.Dir))
	for _, match := range requirement.FindAllSubmatch(ours, -1) {
		fmt.Fprintf(&out, "\t%s // indirect\n", match[1])
	}
	out.WriteString(")\n")
	sums, err := os.ReadFile(filepath.Join(s.Dir, "go.sum"))
	return map[string][]byte{"go.mod": out.Bytes(), "go.sum": sums}, err
}
