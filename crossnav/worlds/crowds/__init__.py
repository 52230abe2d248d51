"""Walkers: how they move, the traffic that is made of them, and the readers of recorded ones."""
