import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import crossnav

ROOT = Path(__file__).parents[1]


def test_the_wheel_holds_every_file_of_the_package(tmp_path):
    source = tmp_path / "source"
    shutil.copytree(ROOT / "crossnav", source / "crossnav", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.cfg", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    expected = {
        path.relative_to(source).as_posix() for path in source.glob("crossnav/**/*") if path.is_file()
    }
    build = f"from setuptools.build_meta import build_wheel; build_wheel({str(tmp_path)!r})"
    subprocess.run([sys.executable, "-c", build], cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob(f"crossnav-{crossnav.__version__}-*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if name.startswith("crossnav/")} == expected
