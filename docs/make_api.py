"""Write api.md from the public docstrings: python docs/make_api.py"""

import inspect
import re
from collections import Counter
from pathlib import Path

import kgica_dask

INTRODUCTION = """# Python reference

Made from the docstrings by `python docs/make_api.py`. Every name is imported from `kgica_dask`, and
[Commands and Python](commands.md#python) says what they have in common.

The examples run as tests. In them, `expression` and `tumours` are DataFrames with genes in rows, `known` is a list of
genes, `sheet` describes the samples of `expression`, and `labels` holds the classes of `tumours`.
"""
SHARED_BY = 3


def sections(name: str) -> dict[str, str]:
    summary, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(getattr(kgica_dask, name)), flags=re.MULTILINE)
    return {"": summary, **dict(zip(rest[::2], rest[1::2], strict=True))}


def entries(section: str) -> list[tuple[str, str, str]]:
    """Name, type and description."""
    found = re.findall(r"^(\S.*?)(?: : (.*))?\n((?:    .*\n?)*)", section, re.MULTILINE)
    return [(name, kind, " ".join(description.split())) for name, kind, description in found]


def table(heading: str, rows: list[tuple[str, str, str]]) -> str:
    cells = [[f"`{name}`", kind, description] for name, kind, description in rows]
    lines = [" | ".join(cell.replace("|", "\\|") for cell in row) for row in cells]
    return "\n".join([f"| {heading} | Type | Meaning |", "| --- | --- | --- |", *(f"| {line} |" for line in lines)])


def render() -> str:
    documented = {name: sections(name) for name in sorted(kgica_dask.__all__, key=str.casefold)}
    uses = Counter(entry for each in documented.values() for entry in entries(each.get("Parameters", "")))
    # Where one keyword has several meanings, only its most usual one is shared.
    usual = {entry[0]: entry for entry, count in reversed(uses.most_common()) if count >= SHARED_BY}
    shared = sorted(entry for entry in usual.values() if "default" in entry[1])
    parts = [INTRODUCTION.strip()]
    for name, own in documented.items():
        parts += [f"## {name}", own.pop("").strip()]
        for heading, text in own.items():
            if heading == "Examples":
                parts.append(f"```pycon\n{text.strip()}\n```")
            elif heading == "Returns":
                parts += [f"Returns `{kind}`. {description}".strip() for kind, _, description in entries(text)]
            elif heading in ("Parameters", "Attributes"):
                parts.append(table(heading[:-1], [entry for entry in entries(text) if entry not in shared]))
                if common := [f"`{entry[0]}`" for entry in entries(text) if entry in shared]:
                    parts.append(f"Also the [shared keywords](#shared-keywords) {', '.join(common)}.")
            else:
                parts.append(text.strip())
    return "\n\n".join([*parts, "## Shared keywords", table("Keyword", shared)]) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(render(), "utf-8")
