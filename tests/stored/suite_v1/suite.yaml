version: 1
map: rooms.yaml
episodes:
  - name: through the door
    start: [-0.5, 0.5, 1.57]
    goal: [6.5, 0.5]
  - start: [6.5, 3.5, 3.14]
    goal: [4.0, 0.25]
    tolerance: 0.5
    time_limit: 45.5
