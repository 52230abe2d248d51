"""Stable-Baselines3, imitation and Minari on the environment. Each module needs its library."""
