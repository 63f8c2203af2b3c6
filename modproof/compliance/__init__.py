"""Works out each node's current state, and compares it with the site file, the waivers and other nodes."""
