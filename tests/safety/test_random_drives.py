"""A quick part of benchmarks/safety.py."""

import numpy as np
import pytest

from benchmarks.safety import Options, measure


def drives(policy, count, **options):
    return [measure(Options(**options), policy, seed) for seed in range(count)]


def contacts(rows):
    return [row["seed"] for row in rows if row["end"] == "contact"]


def test_the_student_touches_nothing_and_arrives_where_the_lidar_leaves_a_way():
    rows = drives("student", 100)
    assert not contacts(rows)
    late = [row["seed"] for row in rows if row["end"] == "timeout" and not row["no_way"]]
    # About one such drive in 120 runs out of time, and which ones changes with the weights.
    assert len(late) <= 2, late


def test_the_rammer_touches_nothing_and_still_moves():
    rows = drives("rammer", 150)
    assert not contacts(rows)
    assert np.mean([row["distance"] for row in rows if not row["no_way"]]) > 3


def test_the_scenes_can_be_driven_with_an_ideal_lidar():
    assert {row["end"] for row in drives("teacher", 30, ideal=True)} == {"arrived"}


def test_a_round_body_inside_its_wide_margin_turns_and_leaves():
    assert measure(Options(ideal=True), "student", 5)["end"] == "arrived"


@pytest.mark.parametrize("seed", [201018, 203337, 208630])
def test_once_a_wall_has_gone_dark_its_unseen_rest_is_not_taken_for_open_space(seed):
    assert measure(Options(), "student", seed)["end"] != "contact"


def test_without_the_shield_the_rammer_mostly_collides():
    assert len(contacts(drives("rammer", 30, ideal=True, shield=False))) > 15
