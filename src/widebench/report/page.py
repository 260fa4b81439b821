"""The report: one HTML file with no scripts and no requests."""

from importlib import import_module

from jinja2 import Environment, PackageLoader, StrictUndefined

from widebench import __version__
from widebench.analysis.analysis import Analysis
from widebench.report.verdict import verdict


def warm_up() -> None:
    """Loads the libraries that draw, which takes about a second, so that it can be done while workers fit."""
    import vl_convert

    import_module("widebench.report.figures")
    vl_convert.vegalite_to_svg({"mark": "text", "data": {"values": [{}]}, "encoding": {"text": {"value": "a"}}})


def render_page(analysis: Analysis) -> str:
    import vl_convert

    from widebench.report.figures import main_figure

    figure = None
    if found := main_figure(analysis):
        # Vega escapes the text that it puts into an SVG.
        figure = {"svg": vl_convert.vegalite_to_svg(found[0].to_dict(validate=False)), "caption": found[1]}
    pages = Environment(loader=PackageLoader("widebench.report"), autoescape=True, undefined=StrictUndefined)
    return pages.get_template("report.html").render(
        verdict=verdict(analysis), warnings=analysis.warnings, figure=figure, version=__version__
    )
