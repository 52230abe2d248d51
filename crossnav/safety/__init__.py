"""The shield and its braking."""
