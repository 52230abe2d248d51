"""Motion from scans, for the simulator and the robot alike.

Each scan is cut into objects, and a Kalman filter follows each object. It counts as moving only once it has
entered space that was seen to be free, or has left its own place free. So what stands reads as standing,
however its visible part may slide.
"""
