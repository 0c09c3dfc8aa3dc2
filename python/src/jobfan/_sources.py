"""The code that a call can reach in the user's own modules.

A worker imports those, so no pickle shows an edit in them. They are read as source, because
what the caller has in memory holds its state too, and lacks what is imported only in a call.
"""

import ast
import hashlib
import importlib.util
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

ANY_NAME = "getattr"
"""Among the names that code mentions, it means that all of a module may be used."""
_BY_TEXT = frozenset({ANY_NAME, "globals", "locals", "vars", "eval", "exec", "__dict__", "getmembers", "attrgetter"})
_INSTALLED = frozenset({"site-packages", "dist-packages"})
_NOT_OWN = [Path(os.path.realpath(file)).parent for file in (os.__file__, __file__)]
_GUARD = "__name__ == '__main__'"


class _Statement(NamedTuple):
    """One at the top level of a module."""

    binds: str | None
    """If there is a name, the statement counts only where other code mentions that."""
    text: bytes
    mentions: frozenset[str] = frozenset()
    imports: frozenset[str] = frozenset()


class _Module(NamedTuple):
    statements: list[_Statement]
    directories: list[Path]
    """Those of a package."""


class Sources:
    """Reads each module once, as its workers do."""

    def __init__(self, snapshots: Mapping[str, str]) -> None:
        self._snapshots = snapshots
        self._modules: dict[str, _Module] = {}
        self._digests: dict[tuple[frozenset[str], frozenset[str]], bytes] = {}

    def digest(self, modules: Iterable[str], names: Iterable[str]) -> bytes:
        """Sums up what code reaches that uses these modules and mentions these names. It is empty if that is nothing."""
        key = frozenset(modules), frozenset(names)
        if key not in self._digests:
            text = b"".join(self._reach(set(key[0]), set(key[1])))
            self._digests[key] = text and hashlib.sha256(text).digest()
        return self._digests[key]

    def _reach(self, modules: set[str], names: set[str]) -> Iterator[bytes]:
        counted: dict[tuple[str, int], bytes] = {}
        size = -1
        while size < (size := len(modules) + len(counted)):
            everything = not _BY_TEXT.isdisjoint(names)
            for module in list(modules):
                modules.add(module.rpartition(".")[0])  # its package is imported first
                for i, statement in enumerate(self._module(module).statements):
                    if (module, i) not in counted and (everything or statement.binds is None or statement.binds in names):
                        counted[module, i] = statement.text
                        names |= statement.mentions
                        modules |= statement.imports
        return (module.encode() + text for (module, _), text in sorted(counted.items()) if text)

    def _module(self, name: str) -> _Module:
        if name not in self._modules:
            file, directories = self._find(name)
            package = name if directories else name.rpartition(".")[0]
            self._modules[name] = _Module(_read(self._frozen(file), package) if file else [], directories)
        return self._modules[name]

    def _find(self, name: str) -> tuple[Path | None, list[Path]]:
        """Returns the source and directories of a module of the user's. It imports nothing, as that would run code."""
        package, _, last = name.rpartition(".")
        if package:
            places = [directory / last for directory in self._module(package).directories]
            for place in places:
                if os.path.isfile(file := place / "__init__.py"):
                    return file, [place]
                if os.path.isfile(file := place.with_name(last + ".py")):
                    return file, []
            return None, [place for place in places if os.path.isdir(place)]
        try:
            spec = importlib.util.find_spec(name) if name != "__main__" else None
        except (ImportError, ValueError):
            spec = None
        if spec is None:
            return None, []
        source = Path(spec.origin) if spec.origin and spec.origin.endswith(".py") and _is_own(spec.origin) else None
        return source, [Path(place) for place in spec.submodule_search_locations or () if _is_own(place)]

    def _frozen(self, file: Path) -> Path:
        real = Path(os.path.realpath(file))
        copies = (Path(copy, real.relative_to(path)) for path, copy in self._snapshots.items() if real.is_relative_to(path))
        return next(filter(os.path.isfile, copies), file)


def _is_own(path: str) -> bool:
    real = Path(os.path.realpath(path))
    return _INSTALLED.isdisjoint(Path(path).parts) and not any(map(real.is_relative_to, _NOT_OWN))


def _read(file: Path, package: str) -> list[_Statement]:
    try:
        source = file.read_bytes()
    except OSError:  # as in a zip file
        return []
    try:
        return [statement for node in ast.parse(source, file).body for statement in _statements(node, package)]
    except (SyntaxError, ValueError, RecursionError):
        return [_Statement(None, hashlib.sha256(source).digest())]


def _statements(node: ast.stmt, package: str) -> Iterator[_Statement]:
    if isinstance(node, ast.If) and ast.unparse(node.test) == _GUARD:
        for other in node.orelse:
            yield from _statements(other, package)
    elif isinstance(node, (ast.Import, ast.ImportFrom)):
        yield _Statement(None, b"", imports=frozenset(_imports(node, package)))  # a module acts even if nobody names it
        origin = "." * node.level + (node.module or "") if isinstance(node, ast.ImportFrom) else ""
        for alias in node.names:
            binds = None if alias.name == "*" or origin == "__future__" else alias.asname or alias.name.partition(".")[0]
            yield _Statement(binds, f"({origin} {alias.name} {binds})".encode(), frozenset({alias.name}))
    else:
        mentions: set[str] = set()
        imports: set[str] = set()
        for part in ast.walk(node):
            if isinstance(part, ast.Name):
                mentions.add(part.id)
            elif isinstance(part, ast.Attribute):
                mentions.add(part.attr)
            elif isinstance(part, (ast.Import, ast.ImportFrom)):
                mentions.update(alias.name for alias in part.names)
                imports.update(_imports(part, package))
        # A decorator may put its function into a registry, and a module's __getattr__ is called unnamed.
        binds = node.name if isinstance(node, ast.FunctionDef) and not node.decorator_list and node.name[:2] != "__" else None
        yield _Statement(binds, hashlib.sha256(ast.dump(node).encode()).digest(), frozenset(mentions), frozenset(imports))


def _imports(node: ast.Import | ast.ImportFrom, package: str) -> list[str]:
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return imported_from(node.module or "", node.level, [alias.name for alias in node.names], package)


def imported_from(module: str, level: int, names: Iterable[str], package: str) -> list[str]:
    """Returns the modules that an import in this package may load, since each of the names may be one."""
    base = ".".join(filter(None, [package.rsplit(".", level - 1)[0], module])) if level else module
    return [base, *(f"{base}.{name}" for name in names)]
