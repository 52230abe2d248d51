import re
from pathlib import Path

import crossnav
from tests.test_public_names import RELEASED

ROOT = Path(__file__).parents[2]


def test_the_reference_has_every_public_name():
    shown = set(re.findall(r"^::: (\S+)", (ROOT / "docs/api.md").read_text(), re.MULTILINE))
    public = {f"{module}.{name}" for module, names in RELEASED.items() for name in names.split()}
    assert (public | {f"crossnav.{name}" for name in crossnav.__all__}) - shown == {"crossnav.ENV_ID"}


def test_every_page_is_in_the_menu():
    listed = re.findall(r'"([\w-]+\.md)"', (ROOT / "zensical.toml").read_text())
    assert sorted(listed) == sorted(path.name for path in ROOT.glob("docs/*.md"))
