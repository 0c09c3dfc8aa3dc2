"""Prints a table of bench.sh, and puts it into a page if one is named: bench_page.py WORK ROW [PAGE].

The page has the lines <!-- ROW --> and <!-- end --> around each table, and the same for "machine".
The picture lies beside it, and is drawn from the page's tables, so the two cannot disagree.
"""

import datetime
import html
import os
import platform
import re
import statistics
import subprocess
import sys
import textwrap
from dataclasses import dataclass, field
from pathlib import Path

# The most that jobfan's time should be of a peer's, by row and peer.
TARGETS = {
    ("spawn", "xargs"): 0.82,
    ("spawn", "HyperQueue"): 1,
    ("single", "rush"): 1,
    ("parallel", "GNU parallel"): 0.2,
    ("pipe", "GNU parallel"): 0.5,
    ("output", "GNU parallel"): 1,
    ("steps", "make"): 1,
}
HEAD = "| Work | Tool | Time | Memory | Repeats | jobfan's share | Target |\n|---|---|--:|--:|--:|--:|---|\n"


@dataclass
class Samples:
    """Those of one tool at one work. A work that is cut short has no seconds."""

    seconds: list[float] = field(default_factory=list)
    kib: list[float] = field(default_factory=list)
    repeats: int = 0
    failed: bool = False

    def time(self) -> float | None:
        return statistics.median(self.seconds) if self.seconds and not self.failed else None


def read_samples(file: Path, row: str) -> dict[str, dict[str, Samples]]:
    works: dict[str, dict[str, Samples]] = {}
    for line in file.read_text().splitlines():
        of_row, work, tool, seconds, kib = line.split("\t")
        if of_row != row:
            continue
        samples = works.setdefault(work, {}).setdefault(tool, Samples())
        samples.repeats += 1
        samples.failed |= seconds in ("failed", "")
        samples.seconds += [float(seconds)] if seconds not in ("failed", "", "-") else []
        samples.kib += [float(kib)] if kib else []
    return works


def duration(seconds: float) -> str:
    value, unit = (seconds * 1000, "ms") if seconds < 0.1 else (seconds, "s")
    return f"{value:.{2 if value < 10 else 1}f} {unit}"


def table(row: str, works: dict[str, dict[str, Samples]]) -> str:
    text = HEAD
    for work, tools in works.items():
        own, title = next(iter(tools.values())).time(), work.replace("|", "\\|")
        for tool, samples in tools.items():
            seconds, share, verdict = samples.time(), "", ""
            if own and seconds and not tool.startswith("jobfan"):
                share = f"{own / seconds:.2f}"
                if target := TARGETS.get((row, tool)):
                    verdict = f"{target:.2f}, {'met' if float(share) <= target else '**missed**'}"
            time = "**failed**" if samples.failed else duration(seconds) if seconds else ""
            memory = f"{statistics.median(samples.kib) / 1024:.0f} MiB" if samples.kib else ""
            text += f"| {title} | {tool} | {time} | {memory} | {samples.repeats} | {share} | {verdict} |\n"
            title = ""
    return text


def machine(work: Path) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    disk = subprocess.check_output(["df", "--output=fstype", work], text=True).split()[-1]
    text = (
        f"Measured on {datetime.date.today()}, with {len(os.sched_getaffinity(0))} CPUs "
        f"({model[1] if model else platform.machine()}), Linux {platform.release().split('-')[0]} and {disk}. "
        f"Versions: {', '.join((work / 'versions').read_text().splitlines())}."
    )
    return textwrap.fill(text, 130) + "\n"


def with_block(page: str, name: str, text: str) -> str:
    before, mark, rest = page.partition(f"<!-- {name} -->\n")
    if not mark:
        sys.exit(f"bench_page.py: the page has no line <!-- {name} -->")
    return f"{before}{mark}\n{text}\n{rest[rest.index('<!-- end -->') :]}"


def bars(page: str) -> list[tuple[str, float, float | None]]:
    """Returns label, share and target: for each work its fastest peer, and any other that has a target."""
    works: dict[str, list[tuple[str, float, float | None]]] = {}
    work = ""
    for line in page.splitlines():
        cells = [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        if len(cells) == 7:
            work = re.sub(r"[`\\]", "", cells[0]) or work
            if re.fullmatch(r"[\d.]+", cells[5]):
                target = float(cells[6].split(",")[0]) if cells[6] else None
                works.setdefault(work, []).append((f"{work}, beside {cells[1]}", float(cells[5]), target))
    return [bar for peers in works.values() for bar in peers if bar[2] or bar[1] == max(peer[1] for peer in peers)]


def picture(page: str) -> str:
    left, unit, longest, step, shown = 470, 200, 1.5, 24, bars(page)
    width, bottom = left + int(unit * longest) + 60, 40 + step * len(shown)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        '<text x="16" y="24" font-weight="bold">jobfan\'s time as a share of the peer\'s. '
        "Shorter is better, and a notch is a target.</text>",
        f'<path d="M{left + unit} 36V{bottom}" stroke="#999" stroke-dasharray="3 3"/>',
        f'<text x="{left + unit}" y="{bottom + 16}" text-anchor="middle">the peer</text>',
    ]
    for i, (label, share, target) in enumerate(shown):
        y, length = 40 + step * i, max(1, round(unit * min(share, longest)))
        colour = "#2b7bba" if share <= (target or 1) else "#d98a1f"
        parts += [
            f'<text x="{left - 50}" y="{y + 13}" text-anchor="end">{html.escape(label)}</text>',
            f'<text x="{left - 8}" y="{y + 13}" text-anchor="end" font-weight="bold">{share:.2f}</text>',
            f'<rect x="{left}" y="{y}" width="{length}" height="17" fill="{colour}"/>',
        ]
        if share > longest:
            parts.append(f'<path d="M{left + length} {y}l10 8.5l-10 8.5z" fill="{colour}"/>')
        if target:
            parts.append(f'<path d="M{left + round(unit * target)} {y - 2}v21" stroke="#000" stroke-width="2"/>')
    return "\n".join([*parts, "</svg>\n"])


def main(work: str, row: str, page: str = "") -> None:
    works = read_samples(Path(work, "samples"), row)
    print(text := table(row, works))
    if page:
        file = Path(page)
        file.write_text(with_block(with_block(file.read_text(), row, text), "machine", machine(Path(work))))
        file.with_suffix(".svg").write_text(picture(file.read_text()))
    sys.exit(any(samples.failed for tools in works.values() for samples in tools.values()))


if __name__ == "__main__":
    main(*sys.argv[1:])
