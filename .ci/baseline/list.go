//go:build ignore

// List prints what packages export, one fact a line, so that a compatible change only adds lines.
package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"log"
	"os"
	"os/exec"
	"strings"
)

func main() {
	exports := map[string]string{}
	for _, line := range goList("-deps", "-export", "-f", "{{.ImportPath}}\t{{.Export}}") {
		path, file, _ := strings.Cut(line, "\t")
		exports[path] = file
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range goList() {
		pkg, err := compiled.Import(path)
		if err != nil {
			log.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				describe(pkg.Name()+"."+name, object)
			}
		}
	}
}

func goList(flags ...string) []string {
	list := exec.Command("go", append(append([]string{"list"}, flags...), os.Args[1:]...)...)
	list.Stderr = os.Stderr
	out, err := list.Output()
	if err != nil {
		log.Fatal(err)
	}
	return strings.Split(strings.TrimSpace(string(out)), "\n")
}

func describe(name string, object types.Object) {
	switch object := object.(type) {
	case *types.Const:
		fmt.Println(name, "const", text(object.Type()), "=", object.Val().ExactString())
	case *types.Var:
		fmt.Println(name, "var", text(object.Type()))
	case *types.Func:
		fmt.Println(name, text(object.Type()))
	case *types.TypeName:
		describeType(name, object.Type())
	}
}

func describeType(name string, typ types.Type) {
	kind := "type"
	if generic, ok := typ.(interface{ TypeParams() *types.TypeParamList }); ok {
		kind += typeParams(generic.TypeParams())
	}
	switch shape := typ.Underlying().(type) {
	case *types.Struct:
		fmt.Println(name, kind, "struct")
		if types.Comparable(typ) {
			fmt.Println(name, "is comparable")
		}
		for field := range shape.Fields() {
			if field.Exported() {
				fmt.Println(name+"."+field.Name(), "field", text(field.Type()))
			}
		}
	case *types.Interface:
		// A further method breaks those who implement it, unless only its own package can.
		methods := fmt.Sprint("of ", shape.NumMethods(), " methods")
		for method := range shape.Methods() {
			if !method.Exported() {
				methods = "sealed"
			}
		}
		if !shape.IsMethodSet() {
			methods = text(shape)
		}
		fmt.Println(name, kind, "interface", methods)
	default:
		fmt.Println(name, kind, text(shape))
	}
	for receiver, on := range map[string]types.Type{"value": typ, "pointer": types.NewPointer(typ)} {
		for method := range types.NewMethodSet(on).Methods() {
			if method.Obj().Exported() {
				fmt.Println(name+"."+method.Obj().Name(), "on", receiver, text(method.Type()))
			}
		}
	}
}

// text leaves out the names of parameters, which callers do not depend on.
func text(typ types.Type) string {
	signature, ok := typ.(*types.Signature)
	if !ok {
		return types.TypeString(typ, (*types.Package).Name)
	}
	params := tuple(signature.Params())
	if signature.Variadic() {
		params += "..."
	}
	return strings.TrimSuffix(fmt.Sprintf("func%s(%s) (%s)", typeParams(signature.TypeParams()), params, tuple(signature.Results())), " ()")
}

func tuple(variables *types.Tuple) string {
	var parts []string
	for variable := range variables.Variables() {
		parts = append(parts, text(variable.Type()))
	}
	return strings.Join(parts, ", ")
}

func typeParams(list *types.TypeParamList) (all string) {
	for param := range list.TypeParams() {
		all += fmt.Sprintf("[%s %s]", param.Obj().Name(), text(param.Constraint()))
	}
	return all
}
