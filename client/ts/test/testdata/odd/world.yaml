name: odd
maps: {hall: {}}
