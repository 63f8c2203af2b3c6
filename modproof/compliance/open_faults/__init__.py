"""Works out which results of a node's earlier runs are still valid, and which faults have ended."""
