"""NVIDIA's GPUs, driver and tools."""
