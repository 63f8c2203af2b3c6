"""Decides from stored runs on which nodes, GPUs and toolkits a user can profile."""
