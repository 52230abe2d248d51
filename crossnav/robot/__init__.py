"""The descriptor, its presets, the primitives, the motion model and the envelope."""
