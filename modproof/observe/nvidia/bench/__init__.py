"""Finds NVIDIA's benchmarks and reads what they print."""
