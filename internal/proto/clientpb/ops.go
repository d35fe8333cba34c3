package clientpb

// OpSpec is what the gateway, the router, groups and the SDK need to know of an op, which is a kind
// of command. They ask for it here and keep no lists of ops of their own.
type OpSpec struct {
	// Name is that of the op's field in Command.
	Name   string
	Access Access
	Traits Trait
}

// Access says which roles may give an op.
type Access uint8

// Each value admits fewer roles than the one before.
const (
	Anyone Access = iota
	PlayersAndServers
	ServersOnly
)

// Trait is a set of an op's properties.
type Trait uint16

const (
	// ToEntity ops need an entity's id, and run in the group that has the entity. The gateway serves
	// any other op itself, asking grains as it needs to.
	ToEntity Trait = 1 << iota
	// FromLogic marks the ToEntity ops that game logic may send or promise.
	FromLogic
	// Repeatable ops change nothing in the world. They may run twice, so they need no receipt, and
	// a lost reply leaves no doubt about their effect.
	Repeatable
	// LeavesReceipt ops leave a receipt even without a key. Repeats are otherwise recognised by a
	// mark on the entity, and here the entity does not exist both before and after.
	LeavesReceipt
	// PostsLetters ops may write to other grains. The reply waits until those letters are delivered.
	PostsLetters
	// Unstored ops are answered without waiting for the journal even when a server gives them, unless
	// they have a key or run a handler. Whether a set waits depends on what it writes.
	Unstored
	// InTransaction ops may be among the commands of a transaction.
	InTransaction
)

// Spec is the table of ops. A command with no op, or one from a later protocol, is named "none".
func (c *Command) Spec() OpSpec {
	switch c.GetOp().(type) {
	case *Command_Set:
		return OpSpec{"set", PlayersAndServers, ToEntity | FromLogic | InTransaction}
	case *Command_Input:
		return OpSpec{"input", PlayersAndServers, ToEntity | Unstored}
	case *Command_Call:
		return OpSpec{"call", PlayersAndServers, ToEntity | FromLogic | Unstored}
	case *Command_Spawn:
		return OpSpec{"spawn", PlayersAndServers, LeavesReceipt | PostsLetters | InTransaction}
	case *Command_Destroy:
		return OpSpec{"destroy", PlayersAndServers, ToEntity | FromLogic | LeavesReceipt | PostsLetters | InTransaction}

	case *Command_Teleport:
		return OpSpec{"teleport", ServersOnly, ToEntity | FromLogic | PostsLetters}
	case *Command_Own:
		return OpSpec{"own", ServersOnly, ToEntity | FromLogic | PostsLetters | InTransaction}
	case *Command_Attach:
		return OpSpec{"attach", ServersOnly, ToEntity | FromLogic}
	case *Command_Hide:
		return OpSpec{"hide", ServersOnly, ToEntity | FromLogic}
	case *Command_Sleep:
		return OpSpec{"sleep", ServersOnly, ToEntity | FromLogic}
	case *Command_Share:
		return OpSpec{"share", ServersOnly, ToEntity | FromLogic | PostsLetters}
	case *Command_Team:
		return OpSpec{"team", ServersOnly, LeavesReceipt}
	case *Command_Transact:
		return OpSpec{"transact", ServersOnly, LeavesReceipt | PostsLetters}
	case *Command_Get:
		return OpSpec{"get", ServersOnly, Repeatable}
	case *Command_List:
		return OpSpec{"list", ServersOnly, Repeatable}
	case *Command_Instances:
		return OpSpec{"instances", ServersOnly, Repeatable}
	case *Command_Serve:
		return OpSpec{"serve", ServersOnly, Repeatable}
	case *Command_Presence:
		return OpSpec{"presence", ServersOnly, Repeatable}
	case *Command_Answer:
		return OpSpec{"answer", ServersOnly, 0}
	case *Command_Drop:
		return OpSpec{"drop", ServersOnly, 0}
	case *Command_Kick:
		return OpSpec{"kick", ServersOnly, 0}

	case *Command_View:
		return OpSpec{"view", Anyone, Repeatable}
	case *Command_Pin:
		return OpSpec{"pin", Anyone, Repeatable}
	case *Command_Renew:
		return OpSpec{"renew", Anyone, Repeatable}
	case *Command_Ping:
		return OpSpec{"ping", Anyone, Repeatable}

	default:
		return OpSpec{"none", Anyone, 0}
	}
}

// Has reports whether the command's op has a trait.
func (c *Command) Has(trait Trait) bool { return c.Spec().Traits&trait != 0 }

// CheckRole returns the refusal for a role that may not give the command's op, or nil.
func (c *Command) CheckRole(role Role) *Failure {
	access := c.Spec().Access
	switch {
	case access == Anyone || role == Role_ROLE_SERVER:
		return nil
	case role != Role_ROLE_PLAYER:
		return Failf(Code_CODE_FORBIDDEN, "a spectator changes nothing, and reads only what it views")
	case access == ServersOnly:
		return Failf(Code_CODE_FORBIDDEN, "only a server may do that")
	default:
		return nil
	}
}
