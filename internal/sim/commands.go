package sim

import (
	"encoding/json"
	"strconv"

	"github.com/ambit-net/ambit/internal/proto/clientpb"
)

func spawn(typeName, onMap string, at [3]float64, owner string, fields ...*clientpb.Write) *clientpb.Command {
	op := &clientpb.Spawn{Type: typeName, Map: onMap, At: clientpb.PointAt(at), Owner: owner, Fields: fields}
	return &clientpb.Command{Op: &clientpb.Command_Spawn{Spawn: op}}
}

func set(id uint64, op *clientpb.Set) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Set{Set: op}}
}

func move(id uint64, to [3]float64) *clientpb.Command {
	return set(id, &clientpb.Set{At: clientpb.PointAt(to)})
}

func teleport(id uint64, onMap string, to [3]float64) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Teleport{Teleport: &clientpb.Teleport{Map: onMap, At: clientpb.PointAt(to)}}}
}

func destroy(id uint64) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Destroy{Destroy: &clientpb.Destroy{}}}
}

func attach(id, parent uint64) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Attach{Attach: &clientpb.Attach{Parent: parent}}}
}

func own(id uint64, owner string) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Own{Own: &clientpb.Own{Owner: owner}}}
}

func hide(id uint64, hidden bool) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Hide{Hide: &clientpb.Hide{Hidden: hidden}}}
}

func call(id uint64, method string, args any) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Call{Call: &clientpb.Call{Method: method, Args: toJSON(args)}}}
}

func serve(method string) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Serve{Serve: &clientpb.Serve{Methods: []string{method}}}}
}

func answer(call uint64, result string, failure *clientpb.Failure) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Answer{Answer: &clientpb.Answer{Call: call, Result: result, Failure: failure}}}
}

func drop(instance string) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Drop{Drop: &clientpb.Drop{Map: instance}}}
}

func getByName(onMap, name string) *clientpb.Command {
	return &clientpb.Command{Op: &clientpb.Command_Get{Get: &clientpb.Get{Map: onMap, Name: name}}}
}

func get(id uint64) *clientpb.Command {
	return &clientpb.Command{Id: id, Op: &clientpb.Command_Get{Get: &clientpb.Get{}}}
}

func number(field string, n int) *clientpb.Write {
	return &clientpb.Write{Field: field, Value: &clientpb.Write_Number{Number: float64(n)}}
}

func text(field, s string) *clientpb.Write {
	return &clientpb.Write{Field: field, Value: &clientpb.Write_Json{Json: strconv.Quote(s)}}
}

// toJSON and fromJSON are for the workloads' own values, which always fit.
func toJSON(value any) string {
	return string(valueOf(json.Marshal(value)))
}

func fromJSON[T any](text string) (value T) {
	must(json.Unmarshal([]byte(text), &value))
	return value
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func valueOf[T any](value T, err error) T {
	must(err)
	return value
}

// ignore is for a reply that nothing depends on.
func ignore(*clientpb.Reply) {}
