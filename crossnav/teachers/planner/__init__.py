"""The teacher: a sampling planner. Only the `geometry` encoder may build on its parts."""
