package space

// DirectoryOfTeams names the partition that keeps all the teams of a kind. Stored worlds depend on the prefix.
func DirectoryOfTeams(kind string) Key { return DirectoryOf("teams:" + kind) }
