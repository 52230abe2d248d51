"""`Config` as command-line options, each of which may be left to the preset."""

import dataclasses
import typing
from pathlib import Path
from typing import Annotated, Any

import tyro

from crossnav.algorithms.config import PRESETS, Config, read_settings
from crossnav.algorithms.mixes import Mix
from crossnav.cli.options import given
from crossnav.policies.network import Architecture


def _option(name: str, kind: Any) -> tuple[str, Any, None]:
    values = {preset: config.to_dict()[name] for preset, config in PRESETS.items()}
    values = {preset: ",".join(value) if kind is Mix else value for preset, value in values.items()}
    each = ", ".join(f"{preset}: {value}" for preset, value in values.items())
    hint = f"({each})" if values["quick"] != values["full"] else f"(default: {values['quick']})"
    shown = "|".join(map(str, typing.get_args(kind))) if typing.get_origin(kind) is typing.Literal else None
    metavar = shown or {bool: "true|false", int: "INT", float: "FLOAT"}.get(kind, "STR")
    # Taken as text, so that `Config` reads it just as it reads a file's.
    option = tyro.conf.arg(metavar=metavar, help_behavior_hint=hint, prefix_name=False)
    return name, Annotated[str | None, option], None


_KINDS = typing.get_type_hints(Config) | typing.get_type_hints(Architecture)
_HELP = [str(source.__doc__).partition("Attributes:\n")[2].rstrip() for source in (Config, Architecture)]
Overrides: Any = dataclasses.make_dataclass(
    "Overrides",
    [_option(name, _KINDS[name]) for name in Config().to_dict()],
    namespace={"__doc__": "Settings.\n\nAttributes:\n" + "\n".join(_HELP), "__module__": __name__},
)


def configured(preset: str | None, file: Path | None, overrides: Any, stored: Config | None) -> Config:
    """The preset, or else a resumed run's configuration, changed by a file and then by options."""
    base = PRESETS[preset] if preset else stored or Config()
    return base.updated((read_settings(file) if file else {}) | given(overrides))
