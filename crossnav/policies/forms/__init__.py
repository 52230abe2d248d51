"""The torch networks behind each `form` of a student."""
