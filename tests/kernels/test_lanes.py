"""The less plain operations on lanes, against numpy."""

import numpy as np

from crossnav.kernels.geometry import unit_vector
from crossnav.kernels.jit import kernel
from crossnav.kernels.lanes import LANES, bits, first_bit, gather, last_bit, load, scratch, store


@kernel
def look_up(table, places, found):
    doubled = scratch(LANES)
    store(doubled, 0, 2 * gather(table, load(places, 0)))
    store(found, 0, load(doubled, 0))
    small = bits(~(load(found, 0) > 1))
    return first_bit(small), last_bit(small)


@kernel
def directions(angles, found):
    for index in range(len(angles)):
        found[index, 0], found[index, 1] = unit_vector(angles[index])


def test_gathered_values_pass_through_the_stack_and_give_their_bits():
    rng = np.random.default_rng(0)
    table, places = rng.random(100, np.float32), 100 * rng.random(LANES, np.float32)
    ends = look_up(table, places, found := np.zeros_like(places))
    np.testing.assert_array_equal(found, 2 * table[places.astype(int)])
    assert ends == tuple(np.flatnonzero(found <= 1)[[0, -1]])


def test_unit_vectors_are_right_to_eight_places():
    directions(angles := np.linspace(-50, 50, 10_001), found := np.zeros((len(angles), 2)))
    np.testing.assert_allclose(found, np.c_[np.cos(angles), np.sin(angles)], rtol=0, atol=1e-8)
