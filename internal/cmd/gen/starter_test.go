package gen_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/internal/cmd/gen"
	"github.com/ambit-net/ambit/internal/world"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestAStarterSpoilsNoFolderThatHasSomething(t *testing.T) {
	dir := t.TempDir()
	must(os.Create(filepath.Join(dir, ".notes"))).Close()
	err := gen.Starter(dir, must(gen.FindSDK("")))
	if err == nil || !strings.Contains(err.Error(), "not empty") || len(must(os.ReadDir(dir))) != 1 {
		t.Errorf("got %v", err)
	}
}

func TestAnyFolderGivesAWorldAndAModuleAName(t *testing.T) {
	for folder, want := range map[string]string{"My Game!": "my-game", "2048": "game-2048", "time": "game-time", "世界": "game"} {
		dir := filepath.Join(t.TempDir(), folder)
		if err := gen.Starter(dir, gen.SDK{Version: "v1.2.3"}); err != nil {
			t.Fatal(err)
		}
		module := string(must(os.ReadFile(filepath.Join(dir, "go.mod"))))
		published := strings.HasSuffix(module, "require github.com/ambit-net/ambit v1.2.3\n") && !strings.Contains(module, "replace")
		if name := must(world.LoadDir(dir)).Name; name != want || !strings.HasPrefix(module, "module "+want+"\n") || !published {
			t.Errorf("%s gave the world %s and:\n%s", folder, name, module)
		}
	}
}

func TestAFolderThatIsNoCloneIsRefusedAsTheSDK(t *testing.T) {
	if _, err := gen.FindSDK(t.TempDir()); err == nil || !strings.Contains(err.Error(), "--sdk") {
		t.Errorf("got %v", err)
	}
}

func TestGeneratedGoJoinsItsFoldersPackageOrIsNamedAfterIt(t *testing.T) {
	for folder, want := range map[string]string{"My-Types": "mytypes", "type": "worldtype", "3d": "world3d", "main": "worldmain"} {
		if got := gen.GoPackage(filepath.Join(t.TempDir(), folder)); got != want {
			t.Errorf("%s gave %s, want %s", folder, got, want)
		}
	}
	if got := gen.GoPackage("../../../cmd/ambit"); got != "main" {
		t.Errorf("beside a command it gave %s", got)
	}
}
