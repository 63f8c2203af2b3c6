"""What stands for each node, held against the site file, its waivers and the other nodes."""
