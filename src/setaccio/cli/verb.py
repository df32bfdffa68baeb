"""Make a command of a function whose parameters are annotated with their options."""

import inspect
import sys
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin

import click

from setaccio.cli.startup import import_scikit_learn
from setaccio.cli.terminal import describe_error, say


class Option:
    """Click's flags and settings, with bounds for a number. The annotation gives the type."""

    def __init__(
        self, *flags: str, min: float | None = None, max: float | None = None, **settings: Any
    ) -> None:
        self._flags, self._bounds, self._settings = flags, (min, max), settings

    def declare(self, name: str, kind: Any, default: Any) -> click.Parameter:
        flags = self._flags or ["--" + name.replace("_", "-")]
        settings = (
            {"required": True} if default is inspect.Parameter.empty else {"default": default}
        )
        if NoneType in get_args(kind):
            kind = get_args(kind)[0]
        if kind is bool:
            settings |= {"is_flag": True}
        elif get_origin(kind) is list:
            settings = {"multiple": True, "callback": lambda _, __, given: list(given) or None}
        elif get_origin(kind) is Literal:
            settings |= {"type": click.Choice(get_args(kind))}
        elif self._bounds != (None, None):
            settings |= {"type": _RANGES[kind](*self._bounds)}
        else:
            settings |= {"type": kind}
        return click.Option([name, *flags], **settings, **self._settings)


class Argument:
    def __init__(self, metavar: str) -> None:
        self._metavar = metavar

    def declare(self, name: str, kind: type[str | Path], _: Any) -> click.Parameter:
        return click.Argument([name], type=kind, metavar=self._metavar)


_RANGES: dict[type, Any] = {int: click.IntRange, float: click.FloatRange}


def as_verb(function: Callable[..., None]) -> click.Command:
    """A parameter that is a dataclass has an option for each field. Errors become messages."""

    def verb(**given: Any) -> None:
        import_scikit_learn()
        try:
            _call(function, given)
            sys.stdout.flush()
        except BrokenPipeError:
            raise  # Click ends quietly
        except (ValueError, OSError, MemoryError, ImportError) as error:
            say(f"Error: {describe_error(error)}")
            raise SystemExit(1) from None

    declared = _declare(function)
    epilog = _ABOUT_DATA if any(parameter.name == "data" for parameter in declared) else None
    return click.Command(function.__name__, None, verb, declared, function.__doc__, epilog)


_ABOUT_DATA = "DATA is a file, a folder of texts, - for standard input, or sample:NAME."


def _declare(function: Any) -> list[click.Parameter]:
    declared = []
    for name, parameter in inspect.signature(function).parameters.items():
        if is_dataclass(parameter.annotation):
            declared += _declare(parameter.annotation)
        else:
            kind, option = get_args(parameter.annotation)
            declared.append(option.declare(name, kind, parameter.default))
    return declared


def _call(function: Any, given: dict[str, Any]) -> Any:
    kinds = {name: each.annotation for name, each in inspect.signature(function).parameters.items()}
    return function(
        **{
            name: _call(kind, given) if is_dataclass(kind) else given[name]
            for name, kind in kinds.items()
        }
    )
