import re

import numpy as np
import pytest
from PIL import Image, ImageSequence

from crossnav.cli.main import main
from crossnav.evaluation import animation


def show(out, options):
    main(["show", *options.split(), "--size", "160", "--out", str(out)])


def test_bodies_share_a_goal_and_the_film_runs_in_real_time(tmp_path, capsys):
    show(tmp_path / "run.gif", "teacher --robot go2 b2 --scene overhangs --control-hz 25")
    endings = np.array(
        re.findall(r"success after (\S+) s, at \((\S+), (\S+)\)", capsys.readouterr().out), float
    )
    assert np.linalg.norm(endings[0, 1:] - endings[1, 1:]) <= 0.6
    with Image.open(tmp_path / "run.gif") as film:
        assert film.width > 320
        seconds = sum(frame.info["duration"] for frame in ImageSequence.Iterator(film)) / 1000
    assert seconds == pytest.approx(endings[:, 0].max() + 1.5, abs=0.11)


def test_a_long_episode_is_shown_faster(tmp_path, monkeypatch):
    monkeypatch.setattr(animation, "MAX_FRAMES", 30)
    show(tmp_path / "run.gif", "teacher --scene posts")
    with Image.open(tmp_path / "run.gif") as film:
        assert 15 <= film.n_frames <= 31


def test_an_earlier_film_is_kept(tmp_path):
    (tmp_path / "run.gif").write_text("mine")
    with pytest.raises(SystemExit, match="exists already"):
        show(tmp_path / "run.gif", "random")
    assert (tmp_path / "run.gif").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("run.mp4", "", ".gif"),
        ("run.gif", "--goal 500 0", "outside"),
        ("run.gif", "--robot go2 b2 --goal 500 0", "outside"),
    ],
)
def test_bad_input_is_named(name, options, message, tmp_path):
    with pytest.raises(SystemExit, match=message):
        show(tmp_path / name, f"random {options}")
    assert not list(tmp_path.iterdir())
