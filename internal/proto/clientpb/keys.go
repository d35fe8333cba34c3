package clientpb

import "time"

const (
	// DefaultKeyLifetime is how long a command that is repeated with its key gets the first reply.
	DefaultKeyLifetime = 10 * time.Minute
	// MaxKeyLifetime bounds key_for.
	MaxKeyLifetime = 30 * 24 * time.Hour
)

// KeyLifetime returns how long the command's key must hold. A key never holds for less than the default.
func (c *Command) KeyLifetime() time.Duration {
	return min(max(time.Duration(c.GetKeyFor())*time.Second, DefaultKeyLifetime), MaxKeyLifetime)
}

// HasLongKey reports whether the command's key must hold for longer than the default.
func (c *Command) HasLongKey() bool { return c.KeyLifetime() > DefaultKeyLifetime }

// CheckKeyFor refuses a key_for that the role may not give, or that nothing would honour.
func (c *Command) CheckKeyFor(role Role) *Failure {
	switch {
	case c.GetKeyFor() == 0:
		return nil
	case role != Role_ROLE_SERVER:
		return Failf(Code_CODE_FORBIDDEN, "only a server may give key_for")
	case c.GetKey() == "":
		return Failf(Code_CODE_INVALID, "key_for says how long a key holds, and the command has no key")
	case time.Duration(c.GetKeyFor())*time.Second > MaxKeyLifetime:
		return Failf(Code_CODE_INVALID, "key_for is at most 30 days")
	case !c.Has(ToEntity | LeavesReceipt | Repeatable):
		return Failf(Code_CODE_INVALID, "%s leaves no receipt, so it takes no key_for", c.Spec().Name)
	default:
		return nil
	}
}
