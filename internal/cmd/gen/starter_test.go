package gen_test

import (
	"bufio"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ambit-net/ambit/client"
	"github.com/ambit-net/ambit/internal/cmd/gen"
	"github.com/ambit-net/ambit/internal/test/testcluster"
	"github.com/ambit-net/ambit/internal/world"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// reader follows a page: it runs the sh blocks, writes a block whose first line names a file, and
// applies the diffs.
type reader struct {
	t        *testing.T
	dir, bin string
}

func (r *reader) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(r.t.Context(), name, args...)
	// With no proxy, a go.mod or a go.sum that lacks something fails.
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "PATH="+r.bin+string(os.PathListSeparator)+os.Getenv("PATH"))
	return cmd
}

func (r *reader) run(line string) {
	if folder, isCd := strings.CutPrefix(line, "cd "); isCd {
		r.dir = filepath.Join(r.dir, folder)
	} else if output, err := r.command("sh", "-c", line).CombinedOutput(); err != nil {
		r.t.Fatalf("%s: %v\n%s", line, err, output)
	}
}

func (r *reader) write(path, text string) {
	if err := os.WriteFile(filepath.Join(r.dir, path), []byte(text), 0o644); err != nil {
		r.t.Fatal(err)
	}
}

func (r *reader) patch(path, hunk string) {
	var before, after string
	for line := range strings.Lines(hunk) {
		if line[0] != '+' {
			before += line[1:]
		}
		if line[0] != '-' {
			after += line[1:]
		}
	}
	text := string(must(os.ReadFile(filepath.Join(r.dir, path))))
	if strings.Count(text, before) != 1 {
		r.t.Fatalf("%s should have this once:\n%s", path, before)
	}
	r.write(path, strings.Replace(text, before, after, 1))
}

func (r *reader) follow(page string) {
	for _, block := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$").FindAllStringSubmatch(page, -1) {
		first, rest, _ := strings.Cut(block[2], "\n")
		switch language := block[1]; {
		case language == "sh":
			for line := range strings.Lines(block[2]) {
				r.run(strings.TrimSpace(line))
			}
		case language == "diff":
			r.patch(strings.TrimPrefix(first, "--- "), rest)
		case strings.HasPrefix(first, "// "):
			r.write(first[len("// "):], rest)
		default:
			r.t.Fatalf("this block names no file, so nothing would run it:\n%s", block[2])
		}
	}
}

func TestTheGuideLeadsFromInitToAGameThatServes(t *testing.T) {
	r := &reader{t: t, dir: t.TempDir(), bin: filepath.Dir(testcluster.Ambit(t))}
	r.follow(string(must(os.ReadFile("../../../docs/guide.md"))))
	r.run(`test -z "$(gofmt -l .)" && go build -o server .`)

	server := r.command("./server", "dev", "--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0")
	output := must(server.StdoutPipe())
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Wait() })
	ready := must(bufio.NewReader(output).ReadString('\n'))
	ada := must(client.Dial(t.Context(), strings.TrimPrefix(strings.Fields(ready)[1], "url="), client.Options{User: "ada"}))
	defer ada.Close()
	if owned := ada.Session().Owned; len(owned) != 1 {
		t.Errorf("ada owns %v, and not one player", owned)
	}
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
