package nodepb

// Level is this build's cluster level: the version of what nodes say to each other and of what they store.
// A node opens whatever earlier levels have stored, but serves only beside nodes of its own level.
// Raise it in any release whose messages or records the release before would misread.
const Level = 2
