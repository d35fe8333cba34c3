package world

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/spelling"
	ambitv1 "github.com/ambit-net/ambit/proto/ambit/v1"
)

var (
	unknownExtension = regexp.MustCompile(`unknown extension \.?([\w.]+)`)
	unknownOption    = regexp.MustCompile(`field (\w+) (?:not found|of ambit\.v1\.\w+ does not exist)`)
	unknownValue     = regexp.MustCompile(`enum ambit\.v1\.(\w+) has no value named (\w+)`)
	unknownType      = regexp.MustCompile(`unknown (?:request |response )?type \.?([\w.]+)`)
	declaredType     = regexp.MustCompile(`\b(?:message|enum)\s+(\w+)`)
	optionHolder     = regexp.MustCompile(`\(ambit\.v1\.(\w+)\)`)
)

// explain adds a remedy to what the compiler says.
func explain(cause string, sources map[string]string) string {
	options := ambitv1.File_ambit_v1_options_proto
	remedy := "correct it by the rules of proto3"
	if match := unknownExtension.FindStringSubmatch(cause); match != nil {
		names := spelling.Names(schema.Each(options.Extensions()), func(d protoreflect.ExtensionDescriptor) string { return string(d.FullName()) })
		remedy = spelling.Hint(match[1], names)
		if slices.Contains(names, match[1]) {
			remedy = `add import "` + optionsFile + `";`
		}
	} else if match := unknownValue.FindStringSubmatch(cause); match != nil && options.Enums().ByName(protoreflect.Name(match[1])) != nil {
		remedy = spelling.Hint(match[2], schema.ShortNames(options.Enums().ByName(protoreflect.Name(match[1])).Values())[1:])
	} else if match := unknownOption.FindStringSubmatch(cause); match != nil {
		remedy = spelling.Hint(match[1], optionNames(cause))
	} else if match := unknownType.FindStringSubmatch(cause); match != nil {
		remedy = typeRemedy(match[1], sources)
	} else if start := strings.Index(cause, "there is no file"); start >= 0 {
		return cause[start:]
	}
	return cause + "; " + remedy
}

// optionNames lists the members of the option that a message of the compiler speaks of, or of all.
func optionNames(cause string) (names []string) {
	holder := optionHolder.FindStringSubmatch(cause)
	for _, extension := range schema.Each(ambitv1.File_ambit_v1_options_proto.Extensions()) {
		if holder == nil || string(extension.Name()) == holder[1] {
			for _, message := range schema.Reachable(extension.Message()) {
				names = append(names, schema.ShortNames(message.Fields())...)
			}
		}
	}
	return names
}

func typeRemedy(name string, sources map[string]string) string {
	names := []string{"bool", "string", "bytes", "int32", "int64", "uint32", "uint64", "sint32", "sint64", "float", "double", "ambit.v1.Ref"}
	for _, file := range slices.Sorted(maps.Keys(sources)) {
		for _, match := range declaredType.FindAllStringSubmatch(sources[file], maxPerFile) {
			if file != optionsFile {
				names = append(names, match[1])
			}
		}
	}
	if nearest, found := spelling.Nearest(name, names); found && nearest != name {
		return "did you mean " + nearest + "?"
	}
	return "declare it, or import the file that does"
}
