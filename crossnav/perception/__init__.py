"""The observation, and how scans, clouds and odometry become one."""
