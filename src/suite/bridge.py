"""Evaluates lit's configuration files for ptxlit, and hands each back as data.

Requests and answers are lines of JSON on the socket that is standard input.
"""

from __future__ import annotations

import contextlib
import copy
import importlib
import inspect
import io
import json
import os
import sys
import traceback
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn

# LLVM runs on Python 3.8, which cannot evaluate this.
if TYPE_CHECKING:
    Data = dict[str, Any]


class RefusedError(Exception):
    """A fault whose message needs no traceback."""


class PlainConfig(SimpleNamespace):
    """What a lit.local.cfg sees of ptxlit's defaults. It works without the lit package."""

    @property
    def root(self) -> PlainConfig:
        return self


class EveryTarget:
    """The targets when llc is missing or broken, so that its tests fail and are not skipped."""

    def __contains__(self, target: object) -> bool:
        return True


class PlainLitConfig(SimpleNamespace):
    """The `lit_config` that goes with a PlainConfig."""

    def note(self, message: str) -> None:
        print(message)

    warning = note

    def fatal(self, message: str) -> NoReturn:
        raise RefusedError(message)

    error = fatal

    def load_config(self, config: Any, path: str) -> Any:
        scope = {"config": config, "lit_config": self, "__file__": path, "os": os, "sys": sys}
        try:
            exec(compile(Path(path).read_bytes(), path, "exec"), scope)
        except SystemExit as stop:
            if stop.args:
                raise
        return config


class Bridge:
    def __init__(self) -> None:
        # Each configuration with its lit_config; answers refer to them by index.
        self.loaded: list[tuple[Any, Any]] = []

    def root(self, file: str, package: str | None, prefixes: list[str], settings: Data) -> Data:
        import_lit(package, prefixes)
        lit_config = new_lit_config(settings)
        config = sys.modules["lit.TestingConfig"].TestingConfig.fromdefaults(lit_config)
        return self.load(config, lit_config, file)

    def plain(self, fields: Data, package: str | None, prefixes: list[str], settings: Data) -> Data:
        with contextlib.suppress(RefusedError):
            import_lit(package, prefixes)
        for name in ("suffixes", "excludes", "available_features", "targets"):
            fields[name] = set(fields[name])
        fields["targets"] = fields["targets"] or EveryTarget()
        fields["substitutions"] = [tuple(pair) for pair in fields["substitutions"]]
        config = PlainConfig(parent=None, test_format=None, unsupported=False, pipefail=True, **fields)
        lit_config = PlainLitConfig(numErrors=0, isWindows=False, parallelism_groups={}, **settings)
        return self.load(config, lit_config, None)

    def local(self, parent: int, file: str) -> Data:
        config, lit_config = self.loaded[parent]
        return self.load(copy.deepcopy(config), lit_config, file)

    def group(self, config: int, root: str, path: list[str]) -> Any:
        """The parallelism group of one test, where a function decides it."""
        loaded = self.loaded[config][0]
        tests = importlib.import_module("lit.Test")
        suite = tests.TestSuite(loaded.name, root, loaded.test_exec_root or root, loaded)
        return loaded.parallelism_group(tests.Test(suite, tuple(path), loaded))

    def load(self, config: Any, lit_config: Any, file: str | None) -> Data:
        if file is not None:
            lit_config.load_config(config, file)
        if lit_config.numErrors:
            raise RefusedError("it reported an error")
        self.loaded.append((config, lit_config))
        return {"id": len(self.loaded) - 1, **describe(config, lit_config)}


def import_lit(package: str | None, prefixes: list[str]) -> None:
    """Prefers the checkout's own lit, then this Python's, then one installed under a prefix."""
    sys.path[:0] = [package] if package else []
    sys.path += [str(found) for prefix in prefixes for found in Path(prefix).glob("lib/python3*/*-packages")]
    try:
        for module in ("lit.LitConfig", "lit.TestingConfig", "lit.formats", "lit.util"):
            importlib.import_module(module)
    except ImportError as error:
        raise RefusedError(f"{sys.executable} has no `lit` package; `pip install lit` adds it") from error
    # lit needs psutil to enforce a timeout, and ptxlit does not.
    vars(sys.modules["lit.util"])["killProcessAndChildrenIsSupported"] = lambda: (True, "")


def new_lit_config(settings: Data) -> Any:
    constructor = sys.modules["lit.LitConfig"].LitConfig
    # The parameters differ between lit's releases; each that has no default is a flag.
    parameters = inspect.signature(constructor).parameters
    flags = {name: False for name, parameter in parameters.items() if parameter.default is parameter.empty}
    known = {"progname": "ptxlit", "diagnostic_level": "note", "valgrindArgs": [], "order": "smart", **settings}
    return constructor(**{**flags, **{name: known[name] for name in known if name in parameters}})


def foreign_format(test_format: Any) -> str | None:
    """The name of a format that is not ShTest, or that changes how ShTest finds or runs tests."""
    if test_format is None:
        return None
    kind, shell = type(test_format), importlib.import_module("lit.formats").ShTest
    methods = ("execute", "getTestsInDirectory", "getTestsForPath")
    is_shell = all(getattr(kind, name, None) is getattr(shell, name, None) for name in methods)
    return None if is_shell else kind.__name__


def substitutions(config: Any) -> list[tuple[str, str, bool]]:
    """Each pattern and replacement, and whether the replacement refers to groups."""
    pairs = [*getattr(config.test_format, "extra_substitutions", []), *config.substitutions]
    expands_groups = False
    if not isinstance(config, PlainConfig):
        # Tests that come with an older lit count on its ways.
        expands_groups = sys.modules["lit.TestRunner"].applySubstitutions(["a"], [("(a)", r"\1")]) == ["a"]
        if sys.modules["lit"].__versioninfo__ < (22,):
            pairs.append((r"%/?T|%{/?T:real}|%{/T:regex_replacement}", "%{folder of t}"))

    def uses_groups(text: Any) -> bool:
        return type(text).__name__ == "SubstituteCaptures" or (expands_groups and "\\" in str(text))

    return [(getattr(pattern, "pattern", pattern), str(text), uses_groups(text)) for pattern, text in pairs]


def describe(config: Any, lit_config: Any) -> Data:
    def setting(name: str) -> Any:
        return getattr(config, name, None)

    def folder(name: str) -> str | None:
        return os.path.realpath(setting(name)) if setting(name) else None

    test_format, group = config.test_format, setting("parallelism_group")
    finds_tests = test_format is not None or isinstance(config, PlainConfig)
    return {
        "name": str(config.name),
        "source_root": folder("test_source_root"),
        "exec_root": folder("test_exec_root"),
        "foreign_format": foreign_format(test_format),
        "suffixes": list(config.suffixes) if finds_tests else [],
        "excludes": list(config.excludes),
        "standalone": bool(setting("standalone_tests")),
        "unsupported": bool(config.unsupported),
        "features": [name for name in config.available_features if isinstance(name, str)],
        "limit_to_features": list(setting("limit_to_features") or []),
        "substitutions": substitutions(config),
        "recursion_limit": setting("recursiveExpansionLimit"),
        "environment": {name: str(value) for name, value in config.environment.items()},
        "preamble": list(getattr(test_format, "preamble_commands", [])),
        "pipefail": bool(config.pipefail),
        "wants_bash": bool(getattr(test_format, "execute_external", False)),
        "timeout": setting("maxIndividualTestTime") or getattr(lit_config, "maxIndividualTestTime", 0) or 0,
        "retries": setting("test_retry_attempts"),
        "group": None if callable(group) else group,
        "group_is_per_test": callable(group),
        "group_limits": {name: most for name, most in lit_config.parallelism_groups.items() if most is not None},
    }


def answer(bridge: Bridge, request: Data) -> Data:
    printed = io.StringIO()
    reply: Data
    with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
        try:
            reply = {"Ok": getattr(bridge, request.pop("call"))(**request)}
        except RefusedError as error:
            reply = {"Err": str(error)}
        except SystemExit:
            reply = {"Err": "it stopped with an error"}
        except Exception as error:
            frames = traceback.extract_tb(error.__traceback__)
            print("".join(traceback.format_list([frame for frame in frames if frame.filename != "<string>"])))
            reply = {"Err": "".join(traceback.format_exception_only(type(error), error))}
    return {"reply": reply, "printed": printed.getvalue()}


def main() -> None:
    # Keep the socket from the programs that a configuration starts.
    channel = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    bridge = Bridge()
    with open(channel, encoding="utf-8") as requests, open(os.dup(channel), "w", encoding="utf-8") as answers:
        for line in requests:
            print(json.dumps(answer(bridge, json.loads(line)), default=str), file=answers, flush=True)


main()
