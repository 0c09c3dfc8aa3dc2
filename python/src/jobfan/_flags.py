"""Turns keywords into the flags of the jobfan command, which checks them, and back in its messages."""

import datetime
import json
import os
import re
import shlex
import sys
from collections.abc import Iterator, Mapping

_FLAGS = (
    "name force dir no-record snapshot setup delay load memfree timeout load-timeout grace retries retry-delay "
    "fail-fast max-failures pack linger use-allocation max-requeues max-queued max-poll verbose job-resources"
)
_KEYWORDS = {flag: flag.replace("-", "_") for flag in _FLAGS.split()} | {
    "jobs": "max_workers",
    "distribution-strategy": "strategy",
}
_SWITCHES = "force", "verbose", "no-record", "fail-fast", "use-allocation"
_FLAG = r"""(?<![\w'"-])--([a-z][a-z-]*)(?![\w=-])(?: ("[^"]*"|'[^']*'|[A-Z]+\b|\d+\b))?"""
_COMMAND = r"\bjobfan (wait|cancel|status|logs|set|clean)\b"  # which is there to be pasted


def in_keywords(message: str) -> str:
    """Puts Executor's keywords in place of the flags in a line of jobfan's."""
    if unknown := re.match(r"jobfan: there is no flag --([\w-]+); (?:did you mean --([\w-]+)\?)?", message):
        cure = f"did you mean {_KEYWORDS[unknown[2]]}?" if unknown[2] in _KEYWORDS else "help(jobfan.Executor) lists them."
        cure += ' What a call needs goes in job_resources, as in {"mem": "4G"}'
        return f"Executor has no keyword {unknown[1].replace('-', '_')}; {cure}"
    return message if re.search(_COMMAND, message) else re.sub(_FLAG, _keyword, message)


def _keyword(flag: re.Match[str]) -> str:
    if flag[1] not in _KEYWORDS:
        return flag[0]
    if flag[1] in _SWITCHES:
        return f"{_KEYWORDS[flag[1]]}=True" + flag[0][len(flag[1]) + 2 :]
    return f"{_KEYWORDS[flag[1]]}={flag[2]}" if flag[2] else _KEYWORDS[flag[1]]


def flags_for(keywords: Mapping[str, object]) -> list[str]:
    words = [os.path.basename(sys.orig_argv[0]), *sys.orig_argv[1:]] if sys.orig_argv else ["python"]
    program = " ".join(shlex.join(words).split())[:300]
    return [f"--program={program}", *(flag for name, value in keywords.items() for flag in _flags(name, value))]


def _flags(name: str, value: object) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if value is True:
        yield f"{flag}=true"
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _flags(name, item)
    elif isinstance(value, Mapping):
        yield f"{flag}={json.dumps(dict(value), default=os.fspath)}"
    elif isinstance(value, datetime.timedelta):
        yield f"{flag}={value.total_seconds()}"
    elif value is False:
        yield f"{flag}=false"
    elif value is not None:
        yield f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"
