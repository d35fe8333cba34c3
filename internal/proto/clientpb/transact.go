package clientpb

import "slices"

// MaxTransactionCommands bounds the commands of one transaction.
const MaxTransactionCommands = 16

// CheckTransaction makes the checks of a transact command that need neither the world nor an entity.
// A refusal that concerns one of its commands has that command's index.
func (c *Command) CheckTransaction(role Role) *Failure {
	if failure := c.CheckRole(role); failure != nil {
		return failure
	}
	commands := c.GetTransact().GetCommands()
	switch {
	case c.GetId() != 0:
		return Failf(Code_CODE_INVALID, "a transaction has no id of its own; give one to each of its commands")
	case len(commands) == 0:
		return Failf(Code_CODE_INVALID, "a transaction needs at least one command")
	case len(commands) > MaxTransactionCommands:
		failure := Failf(Code_CODE_TOO_LARGE, "a transaction takes at most %d commands, and this one has %d", MaxTransactionCommands, len(commands))
		return failure.At(MaxTransactionCommands)
	}
	for i, command := range commands {
		if failure := command.checkAfter(commands[:i]); failure != nil {
			return failure.At(i)
		}
	}
	return nil
}

// checkAfter checks one command of a transaction, given those before it.
func (c *Command) checkAfter(earlier []*Command) *Failure {
	const invalid = Code_CODE_INVALID
	destroyedBy := slices.IndexFunc(earlier, func(other *Command) bool { return other.GetDestroy() != nil && other.GetId() == c.GetId() })
	switch {
	case !c.Has(InTransaction):
		return Failf(invalid, "a transaction takes only set, own, spawn and destroy, not %s", c.Spec().Name)
	case c.GetKey() != "" || c.GetKeyFor() != 0:
		return Failf(invalid, "a command in a transaction has no key of its own; give the key to the transaction")
	case c.Has(ToEntity) && c.GetId() == 0:
		return Failf(invalid, "the command needs the id of an entity")
	case !c.Has(ToEntity) && c.GetId() != 0:
		return Failf(invalid, "a spawn takes no id; its reply has one")
	case c.GetSet().GetAt() != nil || c.GetSet().GetOffset() != nil:
		return Failf(invalid, "a transaction cannot move an entity; set at or offset by a command of its own")
	case destroyedBy >= 0 && c.GetDestroy() != nil:
		return Failf(invalid, "entity %016x is destroyed twice, first by command %d", c.GetId(), destroyedBy)
	case destroyedBy >= 0:
		return Failf(invalid, "entity %016x is used after command %d has destroyed it", c.GetId(), destroyedBy)
	default:
		return nil
	}
}

// At returns a copy of a command's failure, as the failure of the transaction that has the command at an index.
func (x *Failure) At(index int) *Failure {
	return &Failure{Code: x.GetCode(), Message: x.GetMessage(), Index: new(uint32(index))}
}

// Weight is how many commands this one counts as, against a limit.
func (c *Command) Weight() int {
	return min(max(len(c.GetTransact().GetCommands()), 1), MaxTransactionCommands)
}
