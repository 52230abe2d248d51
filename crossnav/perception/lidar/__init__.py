"""From a real lidar's scans and clouds to sectors, by one rule.

Space is free only where a beam is known to have crossed it, at the body's height. A surface that was seen
stays until such a beam clears it.
"""
