"""Serving Nav2 as its controller."""
