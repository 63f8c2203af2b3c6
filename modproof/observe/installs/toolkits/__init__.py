"""Recognises NVIDIA's toolkits on disk, and checks their components."""
