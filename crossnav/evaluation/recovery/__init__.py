"""Keeping an evaluation through an interruption, a crash or a hang."""
