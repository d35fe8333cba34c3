package game

// Teams returns the teams that the entity is shared with, sorted. A client gets only those that its user is in.
func (e Entity) Teams() []string {
	if e.held == nil {
		return e.seen.Teams()
	}
	return e.held.Teams().List()
}

// TeamOf returns the one of [Entity.Teams] that is of a kind, such as party/7 for party, or "".
func (e Entity) TeamOf(kind string) string {
	if e.held == nil {
		return e.seen.TeamOf(kind)
	}
	return e.held.Teams().Of(kind)
}
