"""The oracle: a privileged search in space and time."""
