"""Users' own code: finding it by name, reporting its faults, and sending it to other processes."""

import importlib
import importlib.util
import os
import re
import sys
import sysconfig
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from functools import reduce
from pathlib import Path
from typing import Any

import cloudpickle
from cloudpickle.cloudpickle import list_registry_pickle_by_value

from crossnav.errors import CrossnavError


def describe_error(error: BaseException) -> str:
    """An exception on one line."""
    kind = "" if isinstance(error, CrossnavError) else f"{type(error).__name__}: "
    colourless = re.sub(r"\x1b\[[\d;]*m", "", f"{kind}{error}")
    return " ".join(re.sub(r"[\x00-\x1f\ud800-\udfff]", " ", colourless).split())[:600].rstrip(":.")


def names_attribute(text: str) -> bool:
    """Whether text has the form module:attribute or file.py:attribute."""
    module, _, attribute = text.rpartition(":")
    return bool(module) and all(part.isidentifier() for part in attribute.split("."))


def import_attribute(text: str, field: str) -> Any:
    """What module:attribute or file.py:attribute names. Modules are found in the working directory too."""
    if not names_attribute(text):
        raise CrossnavError(
            f"{field} '{text}' names no attribute; give module:attribute or file.py:attribute."
        )
    folder, (module, _, attribute) = Path.cwd(), text.rpartition(":")
    if module.endswith(".py"):
        path = Path(os.path.expanduser(module)).resolve()  # noqa: PTH111 (Path's raises on an unknown user)
        if not path.is_file():
            raise CrossnavError(f"{module} is not a file; check the path.")
        folder, module = path.parent, path.stem
    # Last on the path, so that no file beside the user's stands in for a library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    importlib.invalidate_caches()
    try:
        return reduce(getattr, attribute.split("."), _module_in(folder, module))
    except (Exception, SystemExit) as error:
        raise CrossnavError(
            f"{field} '{text}' cannot be imported ({describe_error(error)}); check its name and its code."
        ) from error


def pickled_with_code(value: Any, sources: Iterable[Any]) -> bytes:
    """`value`, with the users' modules that define `sources` in it if they can be pickled.

    What users set in their modules then holds everywhere, and a cluster's nodes need no copy of them.
    """
    names = {str(getattr(source, "__module__", "")) for source in sources}
    installed = tuple(sysconfig.get_paths()[kind] for kind in ("stdlib", "purelib", "platlib"))
    modules = [sys.modules.get(name) for name in names - list_registry_pickle_by_value()]
    with suppress(Exception), ExitStack() as stack:  # Pickling runs the user's code.
        for module in filter(None, modules):
            if not (
                module.__name__.startswith("crossnav.")
                or str(vars(module).get("__file__")).startswith(installed)
            ):
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        return cloudpickle.dumps(value)
    return cloudpickle.dumps(value)


def _module_in(folder: Path, name: str) -> Any:
    """The module in `folder`, even where another has its name; otherwise the installed one."""
    path, found = folder / f"{name}.py", importlib.util.find_spec(name)
    if (
        found is None
        or not path.is_file()
        or (found.origin and Path(found.origin).resolve() == path.resolve())
    ):
        return importlib.import_module(name)
    if str(path) not in sys.modules:
        spec: Any = importlib.util.spec_from_file_location(str(path), path)
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[spec.name])
        except BaseException:
            del sys.modules[spec.name]
            raise
    return sys.modules[str(path)]
