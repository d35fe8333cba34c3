package entity

import (
	"math"
	"slices"

	"github.com/ambit-net/ambit/internal/proto/nodepb"
	"github.com/ambit-net/ambit/internal/world/schema"
	"github.com/ambit-net/ambit/internal/world/space"
)

// Attached entities form trees. A whole tree is in the group of its root, and is handed over in one letter.

// Attachment is how an entity stands on its parent. The zero value is a loose entity's.
type Attachment struct {
	Parent uint64
	// Offset is in metres along the parent's own axes, and RelativeHeading is in degrees.
	Offset          [3]float64
	RelativeHeading float64
}

// Parent returns nil for a loose entity.
func (s *Store) Parent(e *Entity) *Entity { return s.byID[e.Extra().Parent] }

// Tree returns an entity and all that is attached below it, parents first.
func (e *Entity) Tree() []*Entity { return e.appendTree(nil) }

func (e *Entity) appendTree(tree []*Entity) []*Entity {
	tree = append(tree, e)
	for _, child := range e.Extra().Children {
		tree = child.appendTree(tree)
	}
	return tree
}

// Height returns the length of the longest chain below an entity.
func (e *Entity) Height() (height int) {
	for _, child := range e.Extra().Children {
		height = max(height, child.Height()+1)
	}
	return height
}

// Depth returns the number of an entity's ancestors.
func (s *Store) Depth(e *Entity) (depth uint32) {
	for above := s.Parent(e); above != nil; above = s.Parent(above) {
		depth++
	}
	return depth
}

// InTree reports whether an entity is root, or is attached somewhere below root.
func (s *Store) InTree(e, root *Entity) bool {
	for e != nil && e != root {
		e = s.Parent(e)
	}
	return e != nil
}

// Attach attaches an entity where it stands.
func (s *Store) Attach(e, parent *Entity) {
	s.Detach(e)
	e.MutableExtra().Parent = parent.ID
	parent.addChild(e)
	s.updateAttachment(e, parent, true)
}

// Reattach attaches a loose entity as it once was, and moves it there.
func (s *Store) Reattach(e, parent *Entity, prior *nodepb.PriorAttachment) {
	e.MutableExtra().Attachment = Attachment{parent.ID, prior.GetOffset().Metres(), prior.GetRelativeHeading()}
	parent.addChild(e)
	s.CarryChildren(s.GeometryOf(parent), parent)
}

func (e *Entity) addChild(child *Entity) {
	extra := e.MutableExtra()
	extra.Children = append(extra.Children, child)
}

// Detach makes an entity loose where it stands, and forgets any prior attachment.
func (s *Store) Detach(e *Entity) {
	if e.Extra().Parent == 0 && e.Extra().Prior == nil {
		return
	}
	if parent := s.Parent(e); parent != nil {
		extra := parent.MutableExtra()
		extra.Children = slices.DeleteFunc(extra.Children, func(child *Entity) bool { return child == e })
	}
	e.extra.Attachment, e.extra.Prior = Attachment{}, nil
	// The owner applies its own moves only to an entity that it knows to be loose.
	e.Grant++
	s.TouchHeader(e)
}

// Link joins a restored entity to its parent. If the parent was transient and a crash took it, the entity comes loose.
func (s *Store) Link(e *Entity) {
	if parent := s.Parent(e); parent != nil && !s.inCycle(e) {
		parent.addChild(e)
	} else if e.Extra().Parent != 0 {
		s.Detach(e)
	}
}

// inCycle is true only of damaged data, which would otherwise overflow the stack and end the shard.
func (s *Store) inCycle(e *Entity) bool {
	above := e
	for range len(s.byID) {
		above = s.Parent(above)
		if above == nil || above == e {
			break
		}
	}
	return above == e
}

// SyncAttachments follows up a change of an entity's heading or, if moved is set, of its position. It notes
// how the entity now stands on its parent, and carries its children along.
func (s *Store) SyncAttachments(e *Entity, moved bool) {
	if e.extra == nil {
		return
	}
	if parent := s.Parent(e); parent != nil {
		s.updateAttachment(e, parent, moved)
	}
	s.CarryChildren(s.GeometryOf(e), e)
}

func (s *Store) updateAttachment(e, parent *Entity, moved bool) {
	if moved {
		e.extra.Offset = space.Rotate(s.GeometryOf(e).Offset(parent.Metres(), e.ExactMetres()), -parent.heading())
	}
	e.extra.RelativeHeading = e.heading() - parent.heading()
	if field := e.Type().Heading; field != nil {
		e.extra.RelativeHeading += e.Remainder(field)
	}
	s.TouchHeader(e)
}

// OffsetToMap returns the point on the map that lies at an offset along the entity's own axes. It is not wrapped.
func (e *Entity) OffsetToMap(offset [3]float64) [3]float64 {
	origin, rotated := e.Metres(), space.Rotate(offset, e.heading())
	return [3]float64{origin[0] + rotated[0], origin[1] + rotated[1], origin[2] + rotated[2]}
}

// CarryChildren moves and rotates all that is attached below an entity. A child that would leave the map
// stays where it is, and a heading that an owner writes is left to the owner.
func (s *Store) CarryChildren(geometry *schema.Geometry, parent *Entity) {
	for _, child := range parent.Extra().Children {
		// Only a rule may go on from where the child stands.
		exact, metres := s.k.World.Logic != nil, parent.OffsetToMap(child.extra.Offset)
		if at, err := geometry.Quantise(child.Type(), metres); err == nil {
			s.Move(child, at)
			s.KeepPositionRemainder(child, PositionRemainder(geometry, child, metres, exact))
		}
		if field := child.Type().Heading; field != nil && (!field.ClientWrites || child.Owner == "") {
			heading := parent.heading() + child.extra.RelativeHeading
			if value, err := field.FromNumber(heading); err == nil {
				s.Write(child, field, value)
				s.KeepRemainder(child, field, FieldRemainder(field, heading, exact))
			}
		}
		s.CarryChildren(geometry, child)
	}
}

// NoteTeleport has viewers draw no path to where a tree is now, and voids its owners' moves that are under way.
func (s *Store) NoteTeleport(root *Entity) {
	for _, e := range root.Tree() {
		e.Teleports++
		e.Grant++
		s.TouchHeader(e)
	}
}

// FarFromRoot reports whether an attached entity has moved far from the root of its tree. Viewers find a
// tree by the position of its root, so a player who got that far could watch others unseen.
func (s *Store) FarFromRoot(e *Entity) bool {
	root := e
	for above := s.Parent(e); above != nil; above = s.Parent(above) {
		root = above
	}
	half := space.RotatedExtent(root.Type().Extent, root.heading())
	for axis, gap := range s.GeometryOf(e).Offset(root.Metres(), e.Metres()) {
		if math.Abs(gap) > half[axis]+s.Map.Side(0)/2 {
			return root.Type().Relevancy == schema.Spatial
		}
	}
	return false
}

// An entity that is hidden, parked or seen only by its owner conceals all that is attached below it, since
// a visible child would give it away. A player who was concealed in that way could go on acting, and nobody
// could see or hit that player. So a user's entity may be concealed only if one of that user's own entities conceals it.

func (e *Entity) conceals() bool {
	return e.Hidden || e.Parked || e.Type().Relevancy == schema.OwnerOnly
}

// Concealers returns the owner of each concealing entity from e up to its root. It takes nil.
func (s *Store) Concealers(e *Entity) (owners []string) {
	for ; e != nil; e = s.Parent(e) {
		if e.conceals() {
			owners = append(owners, e.Owner)
		}
	}
	return owners
}

// WronglyConcealed returns the users' entities in a tree that only others' entities would conceal, if the tree
// were attached to parent. The parent may be nil.
func (s *Store) WronglyConcealed(root, parent *Entity) []*Entity {
	return root.appendWronglyConcealed(nil, s.Concealers(parent))
}

func (e *Entity) appendWronglyConcealed(found []*Entity, concealers []string) []*Entity {
	if e.conceals() {
		concealers = append(slices.Clip(concealers), e.Owner)
	}
	if e.Owner != "" && len(concealers) > 0 && !slices.Contains(concealers, e.Owner) {
		// Once this entity is detached, nothing above it conceals its children.
		found, concealers = append(found, e), nil
	}
	for _, child := range e.Extra().Children {
		found = child.appendWronglyConcealed(found, concealers)
	}
	return found
}
