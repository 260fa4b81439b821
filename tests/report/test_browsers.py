"""Every control, link and Back in Chromium and in Firefox, on a desktop and on a phone; and accessibility."""

import shutil
from dataclasses import replace
from urllib.parse import parse_qs

import pytest
from report.runs import followed
from support import Hungry, cohort

import widebench as wb
from widebench.report.verdict import verdict
from widebench.workflows.analyze import Analysis

pytestmark = pytest.mark.browsers
WIDTHS = {"desktop": 1200, "phone": 375}
PROGRAMS = {"chromium": ("chromium", "chromedriver"), "firefox": ("firefox-esr", "geckodriver")}
QUICK = {"folds": 3, "repeats": 2, "jobs": 1, "progress": False}


@pytest.fixture(scope="module")
def benchmark(tmp_path_factory):
    """The run and its page, which has every control."""
    datasets = [
        wb.load(cohort(classes=classes, seed=seed), "y", name=f"d{seed}", modality="rna" if seed < 3 else "dna")
        for seed, classes in enumerate([2, 3, 2, 3, 2])
    ]
    models = ["linear", "knn", "pls", wb.Model("hungry", Hungry())]
    run = wb.benchmark(datasets, models, samples=[20, "full"], out=tmp_path_factory.mktemp("benchmark"), **QUICK)
    analysis = wb.analyze(run)
    two_metrics = Analysis(replace(analysis.stored, metrics=("macro_f1", "auroc")), analysis.options)
    return run, wb.write_report(two_metrics, run.folder / "report.html")


@pytest.fixture(scope="module")
def one_cohort(tmp_path_factory):
    """A survival run with sites, covariates, blocks and a signature, and the page of its release."""
    table, out = followed().assign(site=["north", "south", "west"] * 40), tmp_path_factory.mktemp("cohort")
    data = wb.load(table, time="years", event="died", cohort="site", covariates=["age"], blocks="first=gene?")
    run = wb.benchmark(data, "linear", select=[3], out=out / "run", jobs=1, progress=False)
    return run, wb.export(run, out / "release") / "index.html"


@pytest.fixture(scope="module", params=PROGRAMS)
def driver(request):
    from selenium import webdriver

    program, its_driver = map(shutil.which, PROGRAMS[request.param])
    if not (program and its_driver):
        pytest.skip(f"needs {' and '.join(PROGRAMS[request.param])} on the PATH")
    if request.param == "firefox":
        start, options, service = webdriver.Firefox, webdriver.FirefoxOptions(), webdriver.FirefoxService(its_driver)
    else:
        start, options, service = webdriver.Chrome, webdriver.ChromeOptions(), webdriver.ChromeService(its_driver)
        options.add_argument("--no-sandbox")  # which it needs in a container
    options.add_argument("--headless")
    options.binary_location, options.enable_bidi = program, True
    with start(options=options, service=service) as started:
        yield started


class Tab:
    def __init__(self, driver, width):
        self.driver, self.width = driver, width
        driver.browsing_context.set_viewport(driver.current_window_handle, viewport={"width": width, "height": 800})

    def open(self, address):
        self.driver.get("about:blank")
        self.driver.get(address)
        self.settle()

    def until(self, condition):
        from selenium.webdriver.support.wait import WebDriverWait

        WebDriverWait(self.driver, 120, 0.05).until(lambda _: self.value(condition), condition)

    def settle(self):
        self.until("document.body.matches('[data-settings]:not([aria-busy])')")

    def value(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def all(self, selector):
        return self.driver.find_elements("css selector", selector)

    def click(self, element):
        """Click as a pointer does, which fails if anything covers the element."""
        self.driver.execute_script("arguments[0].scrollIntoView({block: 'center', inline: 'end'})", element)
        element.click()

    def text(self):
        return self.value("[...document.querySelectorAll('[data-slot]')].map(slot => slot.textContent).join()")

    def assert_drawn(self):
        assert len(self.all("figure .vega-embed svg")) == len(self.all("figure")) > 0
        assert self.value("document.documentElement.scrollWidth") <= self.value("innerWidth") == self.width

    def wait_for_section(self, name):
        """It begins just under the controls, or the page ends before it can."""
        top, controls = f"document.getElementById('{name}').getBoundingClientRect().top", "controls.offsetHeight"
        at_the_end = "scrollY + innerHeight > document.documentElement.scrollHeight - 2"
        self.until(f"{top} >= {controls} - 1 && ({top} < 200 || ({at_the_end} && {top} < innerHeight))")


@pytest.fixture(params=WIDTHS)
def tab(request, driver):
    """Fails the test on any error in a script."""
    errors = []
    handler = driver.script.add_javascript_error_handler(lambda entry: errors.append(entry.text))
    yield Tab(driver, WIDTHS[request.param])
    driver.script.remove_javascript_error_handler(handler)
    assert errors == []


def test_each_control_changes_the_page_and_the_address_keeps_it(tab, benchmark):
    from selenium.webdriver.support.select import Select

    run, page = benchmark
    choices = {"failures": "adaptive", "test": "corrected-t", "metric": "auroc", "modality": "rna", "cell": "fullx20"}
    picks = {"dataset": "d1", "model": "hungry", "one": "knn", "other": "hungry"}
    picks |= {"kind": "dna, classification", "size": "20"}
    tab.open(page.as_uri())
    controls = {select.get_attribute("name"): select for select in tab.all("select")}
    assert controls.keys() == (choices | picks).keys()
    for name, value in (choices | picks).items():
        before = tab.text()
        Select(controls[name]).select_by_value(value)
        tab.settle()
        assert tab.text() != before, name
        assert parse_qs(tab.value("location.hash")[1:])[name] == [value]
        tab.assert_drawn()
    shown = tab.text()
    assert verdict(wb.analyze(run, **choices)).scope in shown
    tab.open(tab.driver.current_url)
    assert tab.text() == shown


def test_each_link_leads_to_its_section_every_time_and_back_retraces_them(tab, one_cohort):
    tab.open(one_cohort[1].as_uri())
    tab.assert_drawn()
    visited = []
    for link in tab.all("nav a:not([hidden])"):
        visited.append(link.get_attribute("data-section"))
        for _ in range(2):
            tab.click(link)
            tab.wait_for_section(visited[-1])
            tab.settle()
    assert visited == tab.value("[...document.querySelectorAll('section:has(h2):not([hidden])')].map(one => one.id)")
    for name in reversed(visited[:-1]):
        tab.driver.back()
        tab.wait_for_section(name)


def test_each_table_sorts_and_each_fold_opens(tab, one_cohort):
    tab.open(one_cohort[1].as_uri())
    for summary in tab.all("summary"):
        tab.click(summary)
    tab.until("[...document.querySelectorAll('details')].every(one => one.open && one.querySelector('td, li'))")
    tables = tab.all("table.sortable")
    assert len(tables) > 3
    for table in tables:
        orders = []
        for _ in range(2):
            tab.click(table.find_element("css selector", "button"))
            orders.append(
                [head.get_attribute("textContent") for head in table.find_elements("css selector", "tbody th")]
            )
        initials = [name[0].lower() for name in orders[0]]
        assert (initials, orders[0]) == (sorted(initials), orders[1][::-1])


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("results", ["benchmark", "one_cohort"])
def test_axe_finds_no_serious_fault(request, open_report, results, width):
    from axe_playwright_python.sync_playwright import Axe

    page = open_report(request.getfixturevalue(results)[1], width=WIDTHS[width]).page
    page.locator("details").evaluate_all("all => all.forEach(one => one.open = true)")
    page.locator(".numbers table").last.wait_for()
    found = Axe().run(page).response
    assert found["passes"]
    serious = [one for one in found["violations"] if one["impact"] in ("serious", "critical")]
    assert {one["id"]: [node["html"] for node in one["nodes"]] for one in serious} == {}
