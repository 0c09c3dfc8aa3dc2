"""With name=, finished work is not redone, and nothing else is skipped."""

import json
import os
import re
import uuid
from pathlib import Path

import pytest
from calls import PATIENCE, Gate, alive, child_of, command, queued, script, started, until

import jobfan

# Each defines f, and perhaps args. The two values take the place of $ in two starts of a script.
EDITS = {
    "code": ("def f(): return $", 1, 2),
    "nested code": ("def f(): return [(lambda: $)() for _ in 'a']", 1, 2),
    "set in code": ("def f(): return 'a' in {'b', 'c', 'd', $}", "'a'", "'e'"),
    "global": ("G = $\ndef f(): return G", 1, 1.0),
    "deep global": ("G = {'a': [$]}\ndef g(): return G\ndef f(): return g()", 1, True),
    "default": ("def f(x=$): return x", 0.0, -0.0),
    "keyword default": ("def f(*, x=$): return x", 1, 2),
    "closure": ("f = (lambda x: lambda: x)($)", 1, 2),
    "attribute": ("def f(): return f.x\nf.x = $", 1, 2),
    "class attribute": ("class A: x = $\nclass B(A): pass\ndef f(): return B.x", 1, 2),
    "property": ("class A:\n @property\n def x(self): return $\nf, args = getattr, (A(), 'x')", 1, 2),
    "cached": ("class A:\n @functools.cached_property\n def x(self): return $\nf, args = getattr, (A(), 'x')", 1, 2),
    "metaclass": ("class M(type): x = $\nclass A(metaclass=M): pass\ndef f(): return A.x", 1, 2),
    "bound method": ("class A:\n def m(self): return self.x\na = A(); a.x = $; f = a.m", 1, 2),
    "callable": ("class A:\n def __call__(self): return $\nf = A()", 1, 2),
    "enum": ("class E(enum.Enum): A = [$]\nf, args = (lambda e: e.value), [E.A]", 1, 2),
    "dataclass": ("@dataclasses.dataclass\nclass D:\n tags: set\n x: int = $\nf, args = D, [set('abcdef')]", 1, 2),
    "generic": ("T = typing.TypeVar('T')\nclass G(typing.Generic[T]): x = $\ndef f(): return G.x", 1, 2),
    "abc": ("class A(abc.ABC):\n @abc.abstractmethod\n def a(s): ...\n x = $\ndef f(): return A.x", 1, 2),
    "partial": ("f = functools.partial(dict, x=$)", 1, True),
    "wraps": ("def g(): return $\nf = functools.wraps(g)(lambda: g())", 1, 2),
    "lru_cache": ("@functools.lru_cache\ndef f(n=2): return f(n - 1) if n else $", 1, 2),
    "int and float": ("f, args = repr, [$]", 1, 1.0),
    "int and bool": ("f, args = ascii, [$]", 1, True),
    "zeros": ("f, args = str, [[$]]", 0.0, -0.0),
    "text and bytes": ("f, args = repr, [[$]]", "'a'", "b'str a'"),
    "order of a dict": ("f, args = list, [dict.fromkeys($)]", "'ab'", "'ba'"),
    "set": ("f, args = sorted, [{'a', 'b', 'c', $}]", "'d'", "'e'"),
    "dtype": ("f, args = repr, [np.zeros(2, $)]", "'i8'", "'f8'"),
    "shape": ("f, args = np.shape, [np.zeros($)]", (2, 3), (3, 2)),
    "order": ("f, args = np.isfortran, [np.zeros((2, 2), order=$)]", "'C'", "'F'"),
    "large array": ("a = np.zeros(10**5); a[500] = $; f, args = np.sum, [a[::2]]", 1, 2),
    "ufunc": ("f, args = $, [0.5]", "np.sin", "np.cos"),
    "argv": ("sys.argv[1:] = ['$']\ndef f(): return sys.argv[1]", 1, 2),
    "imported": ("f = module('a', 'K = $\\ndef g(): return K\\ndef f(): return g()').f", 1, 2),
    "docstring": ("class A: '$'\ndef f(): return A.__doc__", 1, 2),
    "annotation": ("def g(x: $): ...\ndef f(): return g.__annotations__", "int", "str"),
    "imported table": ("f = module('d', 'K = dict(a=[$])\\ndef f(): return K').f", 1, 2),
    "imported class": ("f = module('e', 'class A(list):\\n def __init__(self): self.append($)').A", 1, 2),
    "wrapped callable": ("f, args = (lambda g: g()), [module('f', 'class A:\\n def __call__(self): return $').A()]", 1, 2),
    "imported lru_cache": ("f = module('b', 'import functools\\n@functools.cache\\ndef f(): return $').f", 1, 2),
    "imported callable": ("f = module('c', 'class A:\\n def __call__(self): return $').A()", 1, 2),
}

EDITED = """
    import abc, dataclasses, enum, functools, importlib, json, pathlib, sys, typing, jobfan, numpy as np
    def module(name, source):
        pathlib.Path(f"edited_{name}.py").write_text(source)
        importlib.invalidate_caches()
        return importlib.import_module(f"edited_{name}")
    common, skipped = dict(globals()), []
    with jobfan.Executor(1, name="edits", env={"PYTHONDONTWRITEBYTECODE": "1"}) as ex:
        for name, source in json.loads(sys.argv[1]).items():
            sys.argv[1:] = []
            exec(source, scope := common | {"args": ()})
            f, args = scope["f"], scope["args"]
            future = ex.submit(f, *args)
            assert type(future.result()) is type(f(*args)) and future.result() == f(*args), name
            skipped += [name] * future.skipped
    print(json.dumps(skipped))
"""


def test_only_the_same_call_is_skipped():
    def skipped(version, blank_lines, seed):
        sources = {name: "\n" * blank_lines + text.replace("$", str(values[version])) for name, (text, *values) in EDITS.items()}
        return json.loads(script(EDITED, json.dumps(sources), PYTHONHASHSEED=seed))

    assert skipped(0, 0, "1") == []
    assert skipped(0, 3, "2") == list(EDITS)
    assert skipped(1, 0, "1") == []


# Each is a script that defines f, and perhaps args, and the files of a package of the user's, for which @ stands.
MSE = {"loss": "def mse(): return $"}
MODEL = "from . import loss\nclass Model:\n def step(self): return loss.mse()"
REACHED = {
    "helper of a helper": ("from @.a import f", MSE | {"a": "from .loss import mse as m\ndef f(): return m()"}),
    "method": ("from @.a import Model\ndef f(): return Model().step()", MSE | {"a": MODEL}),
    "argument's method": ("from @.a import Model\nf, args = (lambda m: m.step()), [Model()]", MSE | {"a": MODEL}),
    "base class": ("from @.a import Model\nclass B(Model): pass\nf = B().step", MSE | {"a": MODEL}),
    "attribute": ("from @ import loss\ndef f(): return loss.mse()", MSE),
    "dotted": ("import @.loss\ndef f(): return @.loss.mse()", MSE),
    "module as argument": ("from @ import loss\nf, args = (lambda m: m.mse()), [loss]", MSE),
    "by text": ("from @ import loss\nf, args = (lambda name: getattr(loss, name)()), ['mse']", MSE),
    "import in the call": ("def f():\n from @ import loss\n return loss.mse()", MSE),
    "import in a helper": ("from @.a import f", MSE | {"a": "def f():\n from .loss import mse as m\n return m()"}),
    "star": ("import @\ndef f(): return @.mse()", MSE | {"__init__": "from .loss import *"}),
    "object": ("from @.a import f", {"a": "import re\nR = re.compile('$')\ndef f(): return R.pattern"}),
    "other import": ("from @.a import f", {"a": "from math import log$ as log\ndef f(): return log(5)"}),
    "registry": (
        "from @ import f",
        {
            "__init__": "ALL = []\nfrom . import a\ndef f(): return ALL[0]()",
            "a": "from . import ALL\n@ALL.append\ndef g(): return $",
        },
    ),
}
UNREACHED = {
    "comment": ("from @.a import f", {"a": "# $\ndef f(): return 1"}),
    "other function": (
        "from @ import a\ndef f(): return a.g()",
        {"a": "from math import log$\ndef g(): pass\ndef p$(): log$(1)"},
    ),
    "guard": ("from @.a import f", {"a": "def f(): return 1\ndef main(): $\nif __name__ == '__main__': main($)"}),
    "other module": ("from @.a import f", MSE | {"a": "def f(): return 1"}),
    "installed": (
        "sys.path.append('@/site-packages')\nimport inst\ndef f(): return inst.A",
        {"site-packages/inst": "A, B = 1, $"},
    ),
}


def test_edits_in_the_users_modules_count_where_a_call_reaches_them():
    def skipped(value):
        sources = {}
        for i, (name, (source, files)) in enumerate((REACHED | UNREACHED).items()):
            sources[name] = source.replace("@", f"own{i}")
            for module, text in files.items():
                file = Path(f"own{i}", module + ".py")
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_text(text.replace("$", value))
        return json.loads(script(EDITED, json.dumps(sources), PYTHONDONTWRITEBYTECODE="1"))

    assert skipped("2") == []
    assert skipped("2") == [*REACHED, *UNREACHED]
    assert skipped("10") == list(UNREACHED)


def test_results_feed_a_later_map_and_values_change_between_submits():
    source = """
        import dataclasses, jobfan, os, sys
        @dataclasses.dataclass
        class Part:
            words: set
        def note(): os.mkdir(f"ran-{os.urandom(8).hex()}")
        def split(text): note(); return Part(set(text.split()))
        def count(part): note(); return len(part.words) * SCALE + sum(EXTRA)
        SCALE, EXTRA = 1, []
        with jobfan.Executor(2, name="levels") as ex:
            parts = list(ex.map(split, ["a b c", "d e", "d e"]))
            assert all(type(part) is Part for part in parts)
            counts = list(ex.map(count, parts, chunksize=2))
            for SCALE, extra in (2, 0), (3, 0), (3, 1):
                EXTRA.append(extra)
                counts.append(ex.submit(count, parts[0]).result())
        print(counts)
    """
    for seed in "12":
        assert script(source, PYTHONHASHSEED=seed) == "[3, 2, 2, 6, 9, 10]\n"
        assert len(list(Path().glob("ran-*"))) == 9


def test_what_surrounds_a_call_is_part_of_it(monkeypatch):
    def skipped(**keywords):
        with jobfan.Executor(1, name="around", **keywords) as ex:
            future = ex.submit(bytes, 1 << 20)
        assert len(future.result()) == 1 << 20
        return future.skipped

    assert not skipped(initializer=abs, initargs=[1])
    assert skipped(initializer=abs, initargs=[1], retries=1, job_resources={"mem": "100M"})
    assert not skipped(initializer=abs, initargs=[2])
    assert not skipped(initializer=abs, initargs=[1], env={"A": "b"})
    assert not skipped(initializer=abs, initargs=[1], force=True)
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    assert not skipped(initializer=abs, initargs=[1])


def test_a_stored_result_says_so_and_names_a_file_that_has_changed(capsys):
    def total():
        tally = Path("tally")
        tally.write_text(tally.read_text() + ".")  # its own output is no input
        return sum(map(int, Path("data é.txt").read_text().split()))

    def said(**keywords):
        with jobfan.Executor(1, name="data", **keywords) as ex:
            future = ex.submit(total)
        return future.result(), capsys.readouterr().err

    skipped = "jobfan: skipped 1 of 1 call, which had succeeded before\n"
    Path("tally").touch()
    Path("data é.txt").write_text("1 2")
    assert said() == (3, "")
    assert said() == (3, skipped)
    Path("data é.txt").write_text("1 2 3")
    value, text = said()
    assert value == 3 and re.fullmatch(r"jobfan: warning: /.*/data é.txt has changed .* force=True .*\n" + skipped, text)
    assert said(force=True) == (6, "")
    assert said() == (6, skipped)


def test_argv_counts_as_it_is_at_submission():
    source = """
        import jobfan, sys
        def word(): return sys.argv[1]
        with jobfan.Executor(1, name="argv") as ex:
            for sys.argv[1:] in [[each] for each in sys.argv[1]]:
                future = ex.submit(word)
                print(future.result(), future.skipped)
    """
    assert script(source, "ab") == "a False\nb False\n"
    assert script(source, "acb") == "a True\nc False\nb True\n"


def test_failed_call_runs_again_with_the_new_path(monkeypatch, tmp_path):
    def outcome():
        with jobfan.Executor(1, name="mended") as ex:
            return ex.submit(lambda: __import__("late").VALUE)

    assert isinstance(outcome().exception(), ModuleNotFoundError)
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "late.py").write_text("VALUE = 3")
    monkeypatch.syspath_prepend(tmp_path / "lib")
    assert outcome().result() == 3


def test_live_jobs_are_adopted(slurm):
    name, gate = uuid.uuid4().hex, Gate()
    source = f"""
        import calls, jobfan
        resources = {{"mem": "100M", "comment": "{name}"}}
        with jobfan.Executor(1, strategy="slurm", pack=1, job_resources=resources, name="adopt") as ex:
            futures = [ex.submit(calls.Gate(), i) for i in range(3)]
            print(futures[-1].task, flush=True)
        print([future.result() for future in futures])
    """
    with started(source) as first:
        assert first.stdout.readline() == "3\n"
        gate.await_calls()
        coordinator = child_of(first.pid)
    until(lambda: not alive(coordinator))
    assert queued(name)
    with started(source) as second:
        assert second.stdout.readline() == "3\n", second.stderr.read()
        gate.open()
        assert second.communicate(timeout=PATIENCE)[0] == "[0, 1, 2]\n"
    assert [value for value, _ in gate.entries()] == [0, 1, 2]


def test_adopted_job_keeps_two_starts_apart(slurm):
    gate = Gate()
    source = """
        import calls, enum, jobfan, os, sys
        Edited = enum.Enum("Edited", {"WORD": os.environ["WORD"]})
        def words(): return sys.argv[1], Edited.WORD.value
        with jobfan.Executor(1, strategy="slurm", pack=1, job_resources={"mem": "100M"}, name="words") as ex:
            futures = [ex.submit(calls.Gate()), ex.submit(words)]
            print(futures[-1].task, flush=True)
        print(*futures[-1].result())
    """
    with started(source, "old", WORD="old") as first:
        first.stdout.readline()
        gate.await_calls()
        coordinator = child_of(first.pid)
    until(lambda: not alive(coordinator))
    with started(source, "new", WORD="new") as second:
        second.stdout.readline()
        gate.open()
        assert second.communicate(timeout=PATIENCE)[0] == "new new\n"
    assert script(source, "old", WORD="old").endswith("old old\n")


def test_snapshot_covers_edits_in_imported_modules():
    source = """
        import jobfan, pathlib, sys
        sys.path.insert(0, "src")
        import far
        with jobfan.Executor(1, name="frozen", snapshot="src") as ex:
            pathlib.Path("src/far.py").write_text("VALUE = 'edited meanwhile'")
            future = ex.submit(lambda: far.VALUE)
        print(future.result(), future.skipped)
    """
    os.mkdir("src")
    for value, skipped in (1, False), (1, True), (2, False):
        Path("src/far.py").write_text(f"VALUE = {value}")
        assert script(source) == f"{value} {skipped}\n"


def test_directory_that_others_can_write_to_is_refused():
    with jobfan.Executor(1, name="open") as ex:
        ex.submit(abs, 1)
        values = Path(ex._runner.connection.values)
    values.parent.chmod(0o755)
    for directory in values, values.parent:
        directory.chmod(0o777)
        with pytest.raises(ValueError, match="chmod"):
            jobfan.Executor(1, name="open")
        directory.chmod(0o700)


def test_commands_work_on_the_run():
    gate = Gate()
    with jobfan.Executor(1, name="steered") as ex:
        ex.submit(print, "said", "aloud").result()
        ex.submit(int, "x").exception()
        first, second = ex.submit(gate, 1), ex.submit(gate, 2)
        gate.await_calls()
        assert "said aloud" in command("logs", "--task", 1, "steered")
        assert "ValueError" in command("logs", "--task", 2, "steered")
        command("set", "--jobs", 2, "steered")
        gate.await_calls(2)
        command("cancel", "--task", first.task, "steered")
        until(first.done)
        gate.open()
    assert first.cancelled() and second.result() == 2
    for view in "status", "report":
        shown = command(view, "steered")
        assert all(function in shown for function in ("print", "int", "calls.Gate")), shown
