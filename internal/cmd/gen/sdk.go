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

	"golang.org/x/mod/modfile"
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

func isCheckout(dir string) bool {
	text, err := os.ReadFile(filepath.Join(dir, "go.mod"))
	return err == nil && modfile.ModulePath(text) == modulePath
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
	text, err := os.ReadFile(filepath.Join(s.Dir, "go.mod"))
	if err != nil {
		return nil, err
	}
	ours, err := modfile.ParseLax("go.mod", text, nil)
	if err != nil || ours.Go == nil {
		return nil, fmt.Errorf("the go.mod in %s is malformed or names no version of Go", s.Dir)
	}
	fmt.Fprintf(&out, "module %s\n\ngo %s\n\nrequire %s v0.0.0\n\nreplace %[3]s => %q\n\nrequire (\n", module, ours.Go.Version, modulePath, filepath.ToSlash(s.Dir))
	for _, required := range ours.Require {
		fmt.Fprintf(&out, "\t%s %s // indirect\n", required.Mod.Path, required.Mod.Version)
	}
	out.WriteString(")\n")
	sums, err := os.ReadFile(filepath.Join(s.Dir, "go.sum"))
	return map[string][]byte{"go.mod": out.Bytes(), "go.sum": sums}, err
}
