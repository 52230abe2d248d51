"""Reading the YAML and JSON files that users type, and those that crossnav stored."""

import json
import math
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from crossnav.errors import CrossnavError, require_number

MAX_BYTES = 256 * 1024
MAX_STORED_BYTES = 1 << 30
MAX_DEPTH = 32
MAX_VALUES = 200_000
"""Counted with every alias written out."""

_FLAGS = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}


def read_bytes(path: Path, limit: int) -> bytes:
    """The content of a file of at most `limit` bytes."""
    try:
        if not path.is_file():
            raise CrossnavError(f"{path} is not a file; check the path.")
        if path.stat().st_size > limit:
            raise CrossnavError(
                f"{path} is over the limit of {limit // 1024:,} KiB; check that it is the file meant."
            )
        return path.read_bytes()
    except OSError as error:
        raise CrossnavError(f"{path} cannot be read ({error.strerror}); check the path.") from error


def read_stored(path: Path, version: int, what: str) -> dict[str, Any]:
    """A JSON file that crossnav wrote, exactly as it was written. `what` names its kind in errors.

    Its version may be any up to `version`.
    """
    return parse_stored(read_bytes(path, MAX_STORED_BYTES), path, version, what)


def parse_stored(content: bytes | str, path: Path, version: int, what: str) -> dict[str, Any]:
    """`read_stored` for JSON that is a part of the file at `path`."""
    try:
        stored = json.loads(content)
        found = stored["version"]
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise CrossnavError(f"{path} is not crossnav's {what}, or is damaged; check the path.") from error
    if found not in range(1, version + 1):
        raise CrossnavError(f"{path} has version {found!r:.20}, not {version}; upgrade crossnav.")
    return stored


def read_mapping(path: Path) -> dict[str, Any]:
    """The mapping in a YAML or JSON file, its keys folded. A key with two different values is refused."""
    return _Document(path, as_ros=False).read()


def read_ros_parameters(path: Path) -> dict[str, Any]:
    """The mapping as ROS takes it: keys as typed, repeated sections merged, the last value winning."""
    return _Document(path, as_ros=True).read()


def fold_key(key: object) -> str:
    """`Half-Width` as `half_width`."""
    return re.sub(r"[\s-]+", "_", str(key).strip().lower())


def parse_number(field: str, value: object, low: float = -math.inf, high: float = math.inf) -> float:
    """`require_number` for a typed value, which may be a number in quotes."""
    if isinstance(value, str):
        if re.fullmatch(r"\s*[-+]?\d+,\d+\s*", value):
            raise CrossnavError(f"{field} is {value!r}; write decimals with a point, not a comma.")
        with suppress(ValueError):
            value = float(value.replace("\N{MINUS SIGN}", "-"))
    elif isinstance(value, int) and value.bit_length() > 1000:
        value = math.inf
    return require_number(field, value, low, high)


def parse_flag(field: str, value: object) -> bool:
    """A typed truth value: true, yes, on or 1, and their opposites."""
    word = str(value).strip().lower().removesuffix(".0")
    if word not in _FLAGS:
        raise CrossnavError(f"{field} is {value!r}; give true or false.")
    return _FLAGS[word]


class _Document:
    """Builds plain values from a file's YAML nodes, within the limits."""

    def __init__(self, path: Path, as_ros: bool) -> None:
        self.path, self.as_ros = path, as_ros
        self.values_left = MAX_VALUES
        self.yaml = YAML(typ="safe", pure=True)
        self.yaml.max_depth = MAX_DEPTH

    def read(self) -> dict[str, Any]:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                documents = [self._build(node, 1) for node in self.yaml.compose_all(self._text())]
        except MaxDepthExceededError as error:
            raise self._too_deep() from error
        except MarkedYAMLError as error:
            line = error.problem_mark.line + 1
            if "'\\t'" in str(error.problem):
                raise CrossnavError(
                    f"{self.path} mixes tabs and spaces; use spaces on line {line}."
                ) from error
            raise CrossnavError(
                f"{self.path} is not valid YAML ({error.problem}); mend line {line}."
            ) from error
        except CrossnavError:
            raise
        except (YAMLError, ValueError, KeyError, AssertionError) as error:
            cause = str(error).partition("\n")[0]
            raise CrossnavError(
                f"{self.path} is not valid YAML ({cause}); give a YAML or JSON file."
            ) from error
        documents = [document for document in documents if document is not None]
        if len(documents) > 1:
            raise CrossnavError(f"{self.path} holds several documents; remove the '---' between them.")
        if not documents or not isinstance(documents[0], dict):
            raise CrossnavError(f"{self.path} holds no 'key: value' pairs; give a YAML or JSON mapping.")
        return documents[0]

    def _text(self) -> str:
        content = read_bytes(self.path, MAX_BYTES)
        text = content.decode(json.detect_encoding(content), "replace").replace("\N{NO-BREAK SPACE}", " ")
        indents = set("".join(re.findall(r"^[ \t]+(?=[^\s#])", text, re.MULTILINE)))
        # A tab among spaces has no known width; left in place, it is refused with its line.
        return text if len(indents) > 1 else text.replace("\t", " ")

    def _too_deep(self) -> CrossnavError:
        return CrossnavError(f"{self.path} nests deeper than the limit of {MAX_DEPTH} levels; flatten it.")

    def _build(self, node: Node, depth: int) -> Any:
        self.values_left -= 1
        if self.values_left < 0:
            raise CrossnavError(
                f"{self.path} expands past the limit of {MAX_VALUES:,} values; use fewer aliases."
            )
        if depth > MAX_DEPTH:
            raise self._too_deep()
        if isinstance(node, ScalarNode):
            return self.yaml.constructor.construct_object(node, deep=True)
        if isinstance(node, MappingNode):
            return self._build_mapping(node.value, depth + 1)
        return [self._build(item, depth + 1) for item in node.value]

    def _build_mapping(self, pairs: Iterable[tuple[Node, Node]], depth: int) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        mapping: dict[str, Any] = {}
        for key_node, value_node in pairs:
            value = self._build(value_node, depth)
            place = f"{self.path}, line {key_node.start_mark.line + 1}"
            if not isinstance(key_node, ScalarNode):
                raise CrossnavError(f"{place}: a key is not a name; fill in any {{{{ template }}}} first.")
            key = key_node.value if self.as_ros else fold_key(key_node.value)
            if key == "<<":
                for parent in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(parent, dict):
                        raise CrossnavError(f"{place}: '<<' merges no mapping; give it a mapping's alias.")
                    inherited.update(parent)
            elif key.isdigit() and value is None:
                raise CrossnavError(
                    f"{place}: '{key}' stands alone; write decimals with a point, not a comma."
                )
            elif self.as_ros:
                mapping[key] = _merged(mapping.get(key), value)
            elif mapping.setdefault(key, value) is not value and mapping[key] != value:
                raise CrossnavError(f"{place}: {key} is given again with another value; keep only one.")
        return inherited | mapping


def _merged(earlier: Any, later: Any) -> Any:
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    for key, value in later.items():
        earlier[key] = _merged(earlier.get(key), value)
    return earlier
