package clientpb

// MaxSightings bounds the sightings of one call or input.
const MaxSightings = 8
