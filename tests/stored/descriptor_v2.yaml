version: 2
front: 0.36
rear: 0.4
half_width: 0.18
height: 0.45
max_vx: 1.0
max_vy: 0.5
max_yaw_rate: 1.5
sensor_height: 0.35
max_range: 8.0
footprint: [[0.36, 0.1], [0.36, -0.1], [-0.4, -0.1], [-0.4, 0.18], [0.0, 0.18], [0.0, 0.1]]
sensor_yaw: assumed
