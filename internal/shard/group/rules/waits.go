package rules

import (
	"github.com/ambit-net/ambit/internal/shard/group/entity"
	"github.com/ambit-net/ambit/internal/shard/group/promise"
	"github.com/ambit-net/ambit/internal/world/logic"
)

func (s scope) Await(request logic.Request, then logic.Then) error {
	s.Store.Undo.CheckLimit()
	return asError(s.Promises.Await(request, then, s.Map()))
}

// RunContinuation implements promise.Logic.
func (r *Runtime) RunContinuation(name string, e *entity.Entity, run func(logic.Scope, logic.Entity)) promise.Ending {
	var held logic.Entity
	if e != nil {
		held = local{e}
	}
	end := r.runRule("continuation "+name, e, func() bool {
		run(scope{r}, held)
		return true
	})
	switch end {
	case succeeded:
		return promise.Returned
	case panicked, heldBack:
		return promise.Failed
	default:
		return promise.PutOff
	}
}
