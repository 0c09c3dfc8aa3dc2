"""The package's public names and signatures are in testdata/api, under the rules that TestPublicAPI has for the other names."""

import abc
import importlib
import inspect
import pkgutil
from pathlib import Path

import jobfan

LISTINGS = Path(__file__).resolve().parents[2] / "testdata" / "api"
UNRELEASED = LISTINGS / "next.txt"
PREFIX = "Python: "

# Only an executor makes futures.
PRIVATE = {"jobfan.Future.__init__"}


def describe(name, value):
    if inspect.isclass(value):
        yield from describe_class(name, value)
    elif inspect.isfunction(function := getattr(value, "__func__", value)):
        yield from describe_function(name, function)
    else:
        yield name


def describe_class(name, cls):
    yield f"{name} is a class"
    members = {}
    for base in reversed(cls.__mro__):
        if base not in (cls, object, BaseException, abc.ABC) and not base.__name__.startswith("_"):
            yield f"{name} derives from {base.__name__}"
        if base.__module__.startswith("jobfan"):  # the standard library's members differ by version
            members |= dict.fromkeys(inspect.get_annotations(base)) | dict(vars(base))
    for member, value in members.items():
        if (member == "__init__" or not member.startswith("_")) and f"{name}.{member}" not in PRIVATE:
            yield from describe(f"{name}.{member}", value)


def describe_function(name, function):
    """Gives each optional parameter its own line, so that a new one only adds a line, and any other change takes one away."""
    required = []
    for place, parameter in enumerate(inspect.signature(function).parameters.values()):
        parameter = parameter.replace(annotation=parameter.empty)
        if parameter.kind is parameter.VAR_KEYWORD:
            yield f"{name} takes further keywords"
        elif parameter.default is parameter.empty:
            required.append(parameter)
        elif parameter.kind is parameter.KEYWORD_ONLY:
            yield f"{name} takes {parameter}"
        else:
            yield f"{name} takes {parameter}, in place {place}"
    yield f"{name}{inspect.Signature(required)}"


def present():
    modules = ["jobfan", *(f"jobfan.{m.name}" for m in pkgutil.iter_modules(jobfan.__path__) if not m.name.startswith("_"))]
    return {
        PREFIX + line
        for module in map(importlib.import_module, modules)
        for name in module.__all__
        for line in describe(f"{module.__name__}.{name}", getattr(module, name))
    }


def listed(path):
    return {line for line in path.read_text().splitlines() if line.startswith(PREFIX)}


def test_public_names_are_those_listed(pytestconfig):
    released = {line for path in LISTINGS.glob("*.txt") if path != UNRELEASED for line in listed(path)}
    assert not released - present(), "released, and now gone, which breaks their users"
    added = present() - released
    if pytestconfig.getoption("update"):
        others = set(UNRELEASED.read_text().splitlines()) - listed(UNRELEASED)
        UNRELEASED.write_text("".join(f"{line}\n" for line in sorted(others | added)))
    assert added == listed(UNRELEASED), "if meant to stay for good, run: scripts/test.sh --python tests/test_api.py --update"
