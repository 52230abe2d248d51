"""The teacher's weights, chosen on generated scenes for success, time to goal and clearance."""

from crossnav.kernels.records import Record


class Weights(Record):
    """Costs are in seconds, and lengths in metres. A stored `geometry` policy keeps those of its training."""

    # The way to the local goal.
    radius = 2.4  # the farthest turning point
    comfort = 0.25  # the clearance it likes on each side, beyond the margin
    comfort_length = 0.5  # more of that, per metre of body ahead or behind
    first_toll = 6.0  # for a first leg that is blocked
    second_toll = 3.0  # for a second leg that is blocked
    cramped_toll = 3.0  # for a way with no clearance at all
    via_turn = 0.5  # the share of a turn's time that counts in choosing the way
    momentum = 2.5  # for turning against the present motion, when the straight way is blocked
    detour = 3.0  # a way that is this much longer than the straight line is planned on a grid
    detour_momentum = 1.5  # there, how many times `momentum` counts
    open_ended = 1.6  # a farther goal is taken for a point on a route that goes on
    touching = 0.2  # such a goal this near to a wall is taken to lead through it
    beyond = 1.2  # and this much farther from it, while the body is leaving
    leaving = 0.7  # that is, while its motion's cosine to the goal is under this
    facing = 0.8  # or its heading's under this
    behind = 1.5  # how far behind that wall it then aims
    # Time to go.
    turning = 0.8  # the share of the time to turn that counts
    swing = 0.7  # the least that a radian costs, in body lengths
    carrot = 0.45  # how far ahead on the way the body aims
    fade = 0.6  # within this distance of the goal, heading counts less
    pull = 1.0  # per metre from a near goal
    forget = 0.05  # per second since the least time to go
    first_best = 0.3  # w_g, at the end of the first stage
    progress = 0.6  # w_g, over the whole sequence
    terminal = 1.3  # w_g, at its end
    # Clearance.
    clearance = 4.5  # w_c, per second at full speed
    later_clearance = 0.5  # its share after the first stage
    idle = 0.1  # its share at rest
    swing_pace = 0.2  # how much the corners' speed counts as speed
    sigma = 0.09  # sigma_c
    influence = 0.4  # no cost beyond this clearance
    relief = 0.7  # the share of the way's narrowest place that is forgiven
    relief_now = 0.5  # the same for the present clearance
    unsafe = 5.0  # for a first primitive that leaves no way to brake
    # Effort.
    smooth = 0.02  # w_s
    switch = 0.2  # for leaving the previous primitive
    stop = 0.5  # for standing still
    reverse = 0.2  # for reversing
    crab = 2.0  # per second, for sidestepping faster than the body drives
    # Later stages.
    reach = 0.6  # each covers this much at full speed
    longest = 1.5  # but lasts at most this long
    later_speed = 1.2  # the full speed that slow manoeuvres are a share of, at most
    later_swing = 2.0  # the fastest that fixed turns move a corner
    sweep = 1.2  # the most that they turn in a stage, in radians
    steer_time = 0.15  # how quickly steering closes a heading error
    slowdown = 1.0  # how much speed steering gives up per radian of error


class _AmongMovers(Weights):
    """Waiting and giving way are cheaper."""

    switch = 0.08
    stop = 0.05
    reverse = 0.2
    first_best = 0.1
    forget = 0.3


class CrowdWeights(Record):
    """For the search in time. `base` stands in for Weights there."""

    base: Weights = _AmongMovers()
    # The search.
    horizon = 3.4  # at least, in seconds
    reach = 2.0  # it covers this much at full speed
    longest = 6.0  # but lasts at most this long
    first_stage = 0.3  # for how long the first primitive is held
    dead_time = 1.5  # among movers, the last primitive goes on for this many times the lag
    cautious = 0.5  # until when all of w_c counts
    width = 128.0  # how many sequences each stage keeps
    cell = 0.25  # sequences are alike within this share of the distance driven at full speed
    speed_cells = 2.4  # and within one of this many steps up to the top speed
    foresight = 0.45  # a sequence is ranked by the risk where it would coast to in this many seconds
    foreseen = 0.4  # which counts for this many seconds
    farthest = 5.0  # how far a point on a route may be moved on
    stall = 0.3  # the tree has stalled if it gains less than this share of its horizon
    # A meeting with what moves.
    meeting = 30.0  # per second of it
    gap = 0.05  # the clearance at which it begins
    blur = 0.06  # beyond that, its chance falls by e in this distance
    blur_growth = 0.03  # and this much more per second ahead
    blur_by_speed = 0.03  # and per metre that the thing goes
    nearness = 5.0  # per second beside it
    personal_space = 0.3  # which falls by e in this distance
    in_the_way = 6.0  # per second right in front of it
    lane_time = 2.0  # which falls by e over this many seconds of its walk
    lane_blur = 0.1  # and over this distance to the side
    lane_widening = 0.1  # and more, per metre ahead
    setting_off = 0.1  # and per squared second, for one that stands and may go any way
    settled = 0.7  # which fades until this speed
    lingering = 1.0  # for how long the last pose counts
    depth = 0.5  # per blur of overlap
    driving_into = 1.0  # how much more it costs at 1 m/s towards the thing
    fading = 3.0  # it counts e times less after this many seconds


class _Bold(Weights):
    """Clearance gives way to progress."""

    clearance = 0.4
    later_clearance = 1.0
    stop = 0.5
    switch = 0.15
    first_best = 0.3
    reverse = 0.05


class StallWeights(CrowdWeights):
    """For the same search where the tree has stalled."""

    base = _Bold()
    horizon = 2.2
    reach = 1.2
    first_stage = 0.15
    width = 64.0
    cell = 0.05
    speed_cells = 1.4
