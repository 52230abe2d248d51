"""Readers of a robot's own files: Nav2 and move_base parameters, and URDF."""
