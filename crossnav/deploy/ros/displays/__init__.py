"""What the node shows to people."""
