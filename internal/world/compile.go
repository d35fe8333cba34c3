package world

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spelling"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

const (
	optionsFile    = "ambit/v1/options.proto"
	maxProtoBytes  = 4 << 20
	maxProtoFiles  = 1000
	maxFolderFiles = 100_000
	maxBrackets    = 100
	// maxPerFile stops the reading of a file that is wrong throughout.
	maxPerFile = 1000
)

var (
	// builtInPackage marks a copy, kept for an editor or for protoc, of a file that the binary has.
	builtInPackage = regexp.MustCompile(`(?m)^\s*package\s+(ambit\.v1|google\.protobuf)\s*;`)
	notCode        = regexp.MustCompile(`//.*|(?s:/\*.*?\*/)|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'`)
)

// standardFiles declare the messages that a google.protobuf.Any may hold in any world.
var standardFiles = []string{
	optionsFile, "google/protobuf/any.proto", "google/protobuf/duration.proto", "google/protobuf/empty.proto", "google/protobuf/field_mask.proto",
	"google/protobuf/struct.proto", "google/protobuf/timestamp.proto", "google/protobuf/wrappers.proto",
}

// compile returns the world's own .proto files in order of path, or nil if they do not compile. It also returns
// the messages of standardFiles that can be values.
func compile(fsys fs.FS, mistakes *Mistakes) (own []protoreflect.FileDescriptor, standard []protoreflect.MessageDescriptor) {
	before := len(*mistakes)
	sources := readSources(fsys, mistakes)
	if len(*mistakes) > before {
		return nil, nil
	}
	names := slices.Sorted(maps.Keys(sources))
	sources[optionsFile] = ambitv1.Source
	report := func(err reporter.ErrorWithPos) error {
		at := err.GetPosition()
		mistakes.add(at.Filename, at.Line, "%s", explain(err.Unwrap().Error(), sources))
		if len(*mistakes)-before >= maxPerFile {
			return reporter.ErrInvalidSource
		}
		return nil
	}
	compiler := protocompile.Compiler{
		Resolver:       protocompile.WithStandardImports(sourceResolver(sources)),
		SourceInfoMode: protocompile.SourceInfoStandard,
		Reporter:       reporter.NewReporter(report, nil),
		// One at a time, so that a clash between two files is always blamed on the same one.
		MaxParallelism: 1,
	}
	linked, err := compiler.Compile(context.Background(), slices.Concat(names, standardFiles)...)
	var files []protoreflect.FileDescriptor
	if err == nil {
		files, err = detach(linked, asProto3)
		if err != nil {
			// Some file has no equal in proto3. That is a mistake only if the world uses its messages.
			files, err = detach(linked, protodesc.ToFileDescriptorProto)
		}
	}
	if located, ok := errors.AsType[reporter.ErrorWithPos](err); ok {
		_ = report(located)
	} else if err != nil && len(*mistakes) == before {
		mistakes.add(names[0], 1, "%v; correct the .proto files", err)
	}
	if files == nil {
		return nil, nil
	}
	for _, file := range files[len(names):] {
		for _, message := range schema.Each(file.Messages()) {
			if file.Path() != optionsFile || schema.IsRef(message) {
				standard = append(standard, message)
			}
		}
	}
	return files[:len(names)], standard
}

func readSources(fsys fs.FS, mistakes *Mistakes) map[string]string {
	sources := map[string]string{}
	visited, before := 0, len(*mistakes)
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		skipped := name != "." && (path.Base(name)[0] == '.' || path.Base(name) == "node_modules" || path.Base(name) == "__MACOSX")
		visited++
		switch {
		case visited > maxFolderFiles || len(sources) > maxProtoFiles:
			return fmt.Errorf("the folder has more than %d files or %d .proto files; keep the world in a folder of its own", maxFolderFiles, maxProtoFiles)
		case skipped && entry.IsDir():
			return fs.SkipDir
		case err != nil:
			mistakes.add(name, 1, "the folder cannot be listed (%v); check its permissions", err)
		case !skipped && !entry.IsDir() && strings.EqualFold(path.Ext(name), ".proto") && name != optionsFile:
			if text, err := readSource(fsys, name); err != nil {
				mistakes.addError(name, err)
			} else if !builtInPackage.MatchString(text) {
				sources[name] = text
			}
		}
		return nil
	})
	if err != nil {
		mistakes.addError(settingsFile, err)
	}
	dropUnreadable(sources, mistakes)
	if len(sources) == 0 && len(*mistakes) == before {
		mistakes.add(settingsFile, 1, "the world has no .proto file; add one beside %s that declares an entity type", settingsFile)
	}
	return sources
}

// readSource reads a .proto file. The compiler recurses into brackets, so deep nesting is refused here first.
func readSource(fsys fs.FS, name string) (string, error) {
	text, err := readFile(fsys, name, maxProtoBytes)
	code := notCode.ReplaceAllStringFunc(text, func(s string) string { return strings.Repeat("\n", strings.Count(s, "\n")) })
	depth, line := 0, 1
	for _, b := range []byte(code) {
		switch b {
		case '\n':
			line++
		case '}', ']', '>':
			depth = max(depth-1, 0)
		case '{', '[', '<':
			depth++
			if depth > maxBrackets {
				return "", Mistake{File: name, Line: line, Text: fmt.Sprintf("brackets nest more than %d deep; close them, or flatten the messages", maxBrackets)}
			}
		}
	}
	return text, err
}

func sourceResolver(sources map[string]string) protocompile.ResolverFunc {
	return func(name string) (protocompile.SearchResult, error) {
		if text, found := sources[name]; found {
			return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
		}
		remedy := "give its path from the world's folder"
		for _, known := range slices.Sorted(maps.Keys(sources)) {
			if _, near := spelling.Nearest(name, []string{known}); near || path.Base(known) == path.Base(name) {
				remedy = "did you mean " + known + "?"
			}
		}
		return protocompile.SearchResult{}, fmt.Errorf("there is no file %s to import; %s", spelling.Quote(name), remedy)
	}
}

// detach converts the compiler's descriptors to protobuf's own, which are quicker to query and keep no syntax tree
// alive. The round trip through bytes turns dynamic option values into their generated types.
func detach(linked linker.Files, describe func(protoreflect.FileDescriptor) *descriptorpb.FileDescriptorProto) ([]protoreflect.FileDescriptor, error) {
	var set descriptorpb.FileDescriptorSet
	seen := map[string]bool{}
	var add func(protoreflect.FileDescriptor)
	add = func(file protoreflect.FileDescriptor) {
		if seen[file.Path()] {
			return
		}
		seen[file.Path()] = true
		set.File = append(set.File, describe(file))
		for i := range file.Imports().Len() {
			add(file.Imports().Get(i).FileDescriptor)
		}
	}
	for _, file := range linked {
		add(file)
	}
	var typed descriptorpb.FileDescriptorSet
	encoded, err := proto.Marshal(&set)
	if err := errors.Join(err, proto.Unmarshal(encoded, &typed)); err != nil {
		return nil, err
	}
	registry, err := protodesc.NewFiles(&typed)
	if err != nil {
		return nil, err
	}
	files := make([]protoreflect.FileDescriptor, len(linked))
	for i, file := range linked {
		files[i], err = registry.FindFileByPath(file.Path())
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
