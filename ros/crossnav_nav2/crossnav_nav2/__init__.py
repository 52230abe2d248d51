"""Nav2 with crossnav as its controller."""
