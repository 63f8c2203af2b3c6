"""Finds the node's GPUs and the stack's toolkits, and runs the probe kernel and the benchmarks."""
