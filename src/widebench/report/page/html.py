"""The report as one HTML file, or in a notebook. All text and numbers are made here; the browser only picks."""

import base64
import gzip
import hashlib
import json
import mmap
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from threadpoolctl import threadpool_limits

from widebench.analysis.result import Result
from widebench.data.cache import cache_folder, write_whole
from widebench.report.figures.style import DRAWING_AIDS
from widebench.report.page.layout import EVERY_CONTROL, Layout, Section, Slot, State
from widebench.report.page.release import Guide
from widebench.report.page.sections.answer import answer
from widebench.report.page.sections.blocks import Block, Chart
from widebench.report.page.sections.estimates import differences, on_each_dataset
from widebench.report.page.sections.leaderboard import leaderboard
from widebench.report.page.settings import Control
from widebench.report.verdict.chosen import only_chosen
from widebench.version import __version__

_CHARACTERS_A_PACK = 600_000  # large enough to compress well, small enough to open unnoticed
_STALE = (
    b'<p class="warnings" role="alert"><strong>This page may be out of date.</strong> The run has been worked on since '
    b"it was written. Finish the run, or write the page again with 'widebench report'.</p>"
)
_ADDRESSES_FOR_V8 = 65 * 2**30  # it reserves 64 GiB, and uses next to none of them
CANNOT_DRAW = "The library that draws needs 65 GB of address space, which is more than 'ulimit -v' allows here."
NO_FIGURES = f"The report has no figures. {CANNOT_DRAW} To add them, run 'widebench report' without that limit."


@cache
def templates() -> Environment:
    """Return the templates, which escape whatever they are given."""
    pages = Environment(
        loader=PackageLoader("widebench.report.page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return pages


@cache
def can_draw() -> bool:
    """Return whether vl-convert can start V8, which ends the whole process if it cannot reserve its addresses."""
    if sys.platform != "win32":
        try:
            mmap.mmap(-1, _ADDRESSES_FOR_V8, flags=mmap.MAP_PRIVATE, prot=0).close()
        except OSError:
            return False
    return True


@cache
def vega() -> str:
    """Return the script that draws, or "" if it cannot be made. That takes seconds, so it is kept in the cache."""
    name = f"vega-{version('vl-convert-python')}.js"
    with suppress(OSError):
        return (cache_folder("report") / name).read_text("utf-8")
    if not can_draw():
        return ""

    import vl_convert

    script = vl_convert.javascript_bundle(None)  # type: ignore[arg-type]
    with suppress(OSError):
        write_whole(cache_folder("report") / name, script.encode())
    return script


def render_blocks(blocks: Sequence[Block]) -> str:
    """Return the blocks as HTML."""
    return templates().get_template("blocks.html").render(blocks=blocks).strip()


class _Fragments:
    """Pieces of HTML, each kept once, in compressed packs."""

    def __init__(self) -> None:
        self.packs: list[str] = []
        self._open: list[str] = []
        self._size = 0
        self._places: dict[bytes, list[int]] = {}

    def add(self, html: str) -> list[int]:
        """Keep a piece, and return its pack and its position there."""
        digest = hashlib.sha256(html.encode()).digest()
        if digest not in self._places:
            if self._size > _CHARACTERS_A_PACK:
                self.close()
            self._places[digest] = [len(self.packs), len(self._open)]
            self._open.append(html)
            self._size += len(html)
        return self._places[digest]

    def close(self) -> None:
        """Compress the open pack, and start another."""
        self.packs.append(_packed(self._open))
        self._open, self._size = [], 0


def _packed(content: object) -> str:
    return base64.b64encode(gzip.compress(json.dumps(content, separators=(",", ":")).encode(), 6, mtime=0)).decode()


def render_page(result: Result, guide: Guide | None = None) -> str:
    """Return the whole report as HTML that needs no network. A release's page has its `guide`."""
    with threadpool_limits(1, "blas"):  # its thousands of small products take longer on several threads
        layout = Layout(result)
        modalities = layout.settings.whole.stored.datasets["modality"].dropna()
        return _page(result.result_set.name, layout.sections(), layout.controls, list(modalities.items()), guide)


def render_sections(title: str, sections: Mapping[str, Sequence[Block]]) -> str:
    """Return a page without controls. `sections` are the blocks under each heading."""

    def section(heading: str, blocks: Sequence[Block]) -> Section:
        name = heading.lower() or "answer"
        return Section(name, heading, [Slot(name, (), lambda: iter([([{}], blocks)]))])

    controls = {name: Control(name, {"": ""}, "") for name in EVERY_CONTROL}
    return _page(title, [section(*pair) for pair in sections.items()], controls)


def _page(
    title: str,
    parts: Sequence[Section],
    choices: Mapping[str, Control],
    modalities: Sequence[tuple[object, str]] = (),
    guide: Guide | None = None,
) -> str:
    fragments, at_opening = _Fragments(), {name: control.opening for name, control in choices.items()}
    positions = {name: {value: at for at, value in enumerate(control.options)} for name, control in choices.items()}

    def key(slot: Slot, state: State) -> str:
        return ",".join([slot.name, *(str(positions[name][state[name]]) for name in slot.controls)])

    index: dict[str, list[int]] = {}
    opening, sections = {}, []
    for section in parts:
        filled = []
        for slot in section.slots:
            before = len(index)
            for states, blocks in slot.contents():
                if shown := [block for block in blocks if not isinstance(block, Chart) or (block.on_page and vega())]:
                    html = render_blocks(shown)
                    index |= dict.fromkeys(keys := [key(slot, state) for state in states], fragments.add(html))
                    if key(slot, at_opening) in keys:
                        opening[slot.name] = Markup(html)
            # The choice of dataset serves the slots after it too.
            if len(index) > before or slot.name == "facts":
                filled.append(slot)
        if filled:
            sections.append((section, filled))
    fragments.close()

    script = files("widebench.report.page").joinpath("templates/page.js").read_text("utf-8")
    scripts = [vega(), script]
    controls = {
        name: {"values": list(control.options), "opening": control.opening} for name, control in choices.items()
    }
    template = templates().get_template("report.html")
    page = template.render(
        title=title,
        sections=sections,
        controls=choices,
        opening=opening,
        guide=guide,
        data={
            "controls": controls,
            "aids": DRAWING_AIDS,
            "modalities": modalities,
            "index": _packed(index),
            "packs": fragments.packs,
        },
        scripts=[Markup(text) for text in scripts],
        script_digests=[base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in scripts],
        version=__version__,
    )
    notice = Markup('<p class="warnings" role="alert">{}</p>').format(NO_FIGURES)
    return page if vega() else page.replace("<header>", f"{notice}<header>", 1)


def marked_stale(page: bytes) -> bytes:
    """Return a page with a notice at its top that the run has changed since it was written."""
    if _STALE in page:
        return page
    return page.replace(b"<header>", _STALE + b"<header>", 1)


def warm_up() -> None:
    """Prepare the script and the templates, which can be done while workers fit."""
    vega()
    for name in ("report.html", "blocks.html"):
        templates().get_template(name)


def notebook_html(result: Result) -> str:
    """Return the answer and the main table as HTML with no script."""
    tables: list[Block] = []
    if chosen := only_chosen(result):
        tables += differences(chosen)
    elif not result.is_spoilt:
        tables += [*leaderboard(result), *on_each_dataset(result)]
    blocks = [block for block in (*answer(result), *tables) if not isinstance(block, Chart)]
    content = Markup(render_blocks(blocks))
    return templates().get_template("notebook.html").render(title=result.result_set.name, content=content)
