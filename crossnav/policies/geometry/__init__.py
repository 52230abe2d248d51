"""The `geometry` form's encoder, which looks ahead with the teacher's cost."""
