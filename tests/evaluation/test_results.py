import csv
import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from crossnav import CrossnavError, evaluate, read_results
from crossnav.evaluation.metrics import ROUTE_CAVEAT

STORED = Path(__file__).parents[1] / "stored" / "results_v1.json"
NAME = '=SUM(1,2) </td><script>document.title="ran"</script> $\\é$'


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("results")
    policies = {"teacher": "teacher", NAME: "random"}
    return evaluate(policies, scene="posts", episodes=3, dropout=[0, 0.2], out=folder), folder


def test_the_reader_returns_what_was_written(saved):
    results, folder = saved
    assert read_results(folder) == results


def holds(whole, part):
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def test_a_stored_file_of_version_1_opens_whole_and_says_what_its_spl_is(tmp_path):
    results = read_results(STORED)
    results.save(tmp_path)
    migrated, stored = (json.loads(path.read_text()) for path in (tmp_path / "results.json", STORED))
    assert holds(migrated, stored | {"version": 3, "caveats": [ROUTE_CAVEAT]})
    assert read_results(tmp_path) == results and ROUTE_CAVEAT in str(results)
    assert all(one.drove_into is one.shortest_length is None for _, one in results.find("random").episodes())
    assert results.find("teacher").metrics["success"].value == 1
    assert next(results.find("random").episodes("collision"))[1].path
    assert "random less teacher" in str(results)


def test_a_stored_file_of_version_2_opens_whole():
    path = STORED.with_name("results_v2.json")
    results = read_results(path)
    assert holds(results.to_dict(), json.loads(path.read_text()) | {"version": 3})
    assert results.find().families["posts"]["success"].value == 0
    assert "oracle (ceiling) [privileged]" in str(results)


@pytest.mark.parametrize("content", ["", "[]", '{"version": 1}', json.dumps({"version": 4})])
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "results.json").write_text(content)
    with pytest.raises(CrossnavError, match="upgrade" if "4" in content else "not crossnav's"):
        read_results(tmp_path)


def test_earlier_results_are_never_overwritten(saved):
    results, folder = saved
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for write in (lambda: evaluate("random", episodes=1, out=folder), lambda: results.save(folder)):
        with pytest.raises(CrossnavError, match="exists already"):
            write()
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_the_csv_has_every_episode_and_no_formula(saved):
    with (saved[1] / "episodes.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 12
    assert {row["policy"] for row in rows} == {"teacher", f"'{NAME}"}
    assert {(row["dropout"], row["seed"]) for row in rows} == {(a, b) for a in ("0", "0.2") for b in "012"}


PROBE = """<pre id="probe"></pre><script>onload = () => probe.textContent = JSON.stringify({
    title: document.title,
    policies: [...document.querySelectorAll("h1 + p .policy")].map(one => one.textContent),
    curves: [...document.images].map(one => one.naturalWidth > 0),
    paths: [...document.querySelectorAll(".path polyline")].map(one => one.getTotalLength() > 0),
    commands: document.querySelectorAll(".card code").length,
    marked: document.querySelectorAll("td.worse").length > 0,
    overflows: document.documentElement.scrollWidth > innerWidth,
    fetched: performance.getEntriesByType("resource").length,
})</script>"""


def test_the_page_works_offline_in_a_browser(saved, tmp_path):
    if (browser := shutil.which("chromium")) is None:
        pytest.skip("chromium is not installed")
    page = (saved[1] / "report.html").read_text(encoding="utf-8")
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    # The page forbids scripts. This copy allows them, for the probe and for any that a name let in.
    page = page.replace("default-src 'none';", "default-src 'none'; script-src 'unsafe-inline';")
    (tmp_path / "page.html").write_text(page.replace("</body>", PROBE), encoding="utf-8")
    flags = ["gpu", "quic", "background-networking", "component-update", "sync"]
    command = [browser, "--headless", "--no-first-run", *(f"--disable-{flag}" for flag in flags)]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += ["--host-resolver-rules=MAP * ~NOTFOUND", f"--user-data-dir={tmp_path / 'profile'}"]
    command += ["--window-size=500,800", "--dump-dom", (tmp_path / "page.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=300, check=True).stdout
    assert json.loads(html.unescape(re.search('<pre id="probe">(.*?)</pre>', dom)[1])) == {
        "title": f"crossnav: teacher, {NAME}",
        "policies": ["teacher", NAME],
        "curves": [True],
        "paths": [True] * 6,
        "commands": 6,
        "marked": True,
        "overflows": False,
        "fetched": 0,
    }
