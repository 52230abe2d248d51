# Clearpath Jackal, as simulated in the BARN challenge (Daffan/the-barn-challenge).
# Envelope, limits, and the lidar's x, view and range: the challenge's. Height: Clearpath's published size.
# Accelerations and lag: `crossnav fit` on the challenge's model in Gazebo, rounded down. Our choice: sensor_height.
version: 1
front: 0.229
rear: 0.229
half_width: 0.208
height: 0.25
max_vx: 2.0
max_vy: 0.0
max_yaw_rate: 4.0
max_ax: 3.0
max_yaw_accel: 4.5
lag: 0.11
sensor_height: 0.23
max_range: 30.0
sensor_x: 0.055
fov: 4.712389
