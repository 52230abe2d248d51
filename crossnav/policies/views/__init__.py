"""What stands between the observation and a policy: the flat view, action masks and wrappers."""
