import tarfile

import numpy as np
import pytest

from crossnav import CrossnavError
from crossnav.worlds import barn

PUBLIC_TEST_WORLDS = range(0, 300, 6)

CYLINDER = (
    "<link><collision><geometry><cylinder><radius>0.075</radius></cylinder></geometry></collision></link>"
)


def write_world(folder, number=0, shape=CYLINDER, state=""):
    (folder / "path_files").mkdir(parents=True, exist_ok=True)
    np.save(folder / "path_files" / f"path_{number}.npy", np.array([[15, 0], [15, 20]]))
    model = f"<model name='post'><pose>-1 6 0 0 0 0</pose>{shape}</model>"
    path = folder / f"world_{number}.world"
    path.write_text(f"<sdf><world><model name='ground_plane'/>{model}<state>{state}</state></world></sdf>")
    return path


@pytest.fixture(scope="module")
def public_worlds(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("barn")
    wanted = {f"{kind}_{number}" for kind in ("world", "path") for number in PUBLIC_TEST_WORLDS}
    with tarfile.open(data / "barn" / "the-barn-challenge.tar.xz", "r|xz") as archive:
        for member in archive:
            if member.name.rpartition("/")[2].partition(".")[0] in wanted:
                archive.extract(member, folder, filter="data")
    return {int(path.stem[6:]): barn.read_world(path) for path in barn.list_worlds(folder)}


def test_scores_equal_the_winning_entrys_log(data, public_worlds):
    for number, success, _, _, time, logged in np.loadtxt(data / "barn" / "lics_out.txt"):
        optimal_time = public_worlds[int(number)].protocol.optimal_time
        assert barn.score(bool(success), time, optimal_time) == pytest.approx(logged, abs=6e-5)


def test_real_worlds_have_their_posts_on_the_grid(public_worlds):
    assert list(public_worlds) == list(PUBLIC_TEST_WORLDS)
    assert len(public_worlds[0].posts) == 209
    for world in public_worlds.values():
        assert set(world.posts["radius"]) == {0.075}
        assert np.allclose(world.posts["x"] % 0.15, 0.075) and np.allclose(world.posts["y"] % 0.15, 0.075)
        assert 5.02 < world.protocol.optimal_time < 6.88
        assert world.bounds[3] > world.protocol.goal[1] + world.protocol.tolerance


@pytest.mark.parametrize(("time", "expected"), [(1, 0.5), (20, 0.25), (99, 0.125)])
def test_score_is_clipped(time, expected):
    assert barn.score(True, time, 5.0) == expected


@pytest.mark.parametrize("given", [".", "jackal_helper", "jackal_helper/worlds", "jackal_helper/worlds/BARN"])
def test_worlds_are_listed_by_number_from_any_level(tmp_path, given):
    for number in (10, 2, 1):
        write_world(tmp_path / "jackal_helper/worlds/BARN", number)
    assert [path.stem for path in barn.list_worlds(tmp_path / given)] == ["world_1", "world_2", "world_10"]


def test_the_saved_state_moves_a_model(tmp_path):
    assert barn.read_world(write_world(tmp_path)).posts[["x", "y"]].tolist() == [(-1, 6)]
    moved = write_world(tmp_path, state="<model name='post'><pose>-3 7 0 0 0 0</pose></model>")
    assert barn.read_world(moved).posts[["x", "y"]].tolist() == [(-3, 7)]


def test_foreign_files_are_refused(tmp_path):
    with pytest.raises(CrossnavError, match="no world_N"):
        barn.list_worlds(tmp_path)
    with pytest.raises(CrossnavError, match="post is not one cylinder"):
        barn.read_world(write_world(tmp_path, shape="<link><collision><box/></collision></link>"))
    path = write_world(tmp_path)
    np.save(tmp_path / "path_files" / "path_0.npy", np.array([[1, 2]], object))
    with pytest.raises(CrossnavError, match="path_0.npy"):
        barn.read_world(path)
