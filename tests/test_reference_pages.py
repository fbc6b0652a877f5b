"""The names, signatures and links that the manual gives must be the package's."""

import ast
import inspect
import re
import runpy
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import numpyro.distributions as dist
import pytest
import typer

import bayesclust_jax as bc
from bayesclust_jax.cli import app
from bayesclust_jax.output import draws

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "models.md", *sorted(ROOT.glob("docs/*.md"))]
SOURCES = [path.read_text() for path in ROOT.glob("bayesclust_jax/**/*.py")]
MIGRATION = (ROOT / "docs/migration.md").read_text()
CODE = re.compile(r"`([^`]+)`")
OBJECTS = {
    "bc": bc,
    "dist": dist,
    "model": bc.Mixture,
    "fit": type("Fit", (bc.Fit,), {"idata": None}),  # `idata` is set on instances
    "classifier": bc.NearestShrunkenCentroids,
}


def test_the_api_page_is_current():
    made = runpy.run_path(str(ROOT / "docs/make_api.py"))
    assert made["PAGE"].read_text() == made["page"](), "run docs/make_api.py"
    assert "`sample(data, *, num_warmup=None" in made["page"]()


def rows(text):
    """The (theirs, ours) cells of the tables' bodies."""
    return re.findall(r"^\| (.+) \| (.+) \|$(?!\n\|---)", text, re.M)


def sections(text):
    return {part.split()[0]: part for part in text.split("\n## ")[1:]}


def names_in(text):
    return {name for code in CODE.findall(text) for name in re.findall(r"\b[^\W\d][\w.]*", code)}


def test_migration_maps_every_name_of_the_published_programs(shared):
    ours, theirs = sections(MIGRATION), sections((shared / "migration.md").read_text())
    assert len(theirs) == 5
    for program, text in theirs.items():
        mapped = names_in(" ".join(left for left, _ in rows(ours[program])))
        assert names_in(text) - mapped == set(), program


def resolve(node):
    """The object that an expression names, having checked what its calls are given."""
    if isinstance(node, ast.Name):
        return OBJECTS[node.id]
    if isinstance(node, ast.Attribute):
        return getattr(resolve(node.value), node.attr)
    function = resolve(node.func)
    parameters = inspect.signature(function).parameters
    is_open = any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values())
    documented = re.findall(r"\w+", inspect.getdoc(function)) if is_open else []
    assert {keyword.arg for keyword in node.keywords} <= {*parameters, *documented}
    return function


def check(code):
    commands = typer.main.get_command(app).commands
    if code.startswith("bayesclust "):
        assert code.split()[1] in commands
    elif code.startswith("--"):
        assert any(code in option.opts for c in commands.values() for option in c.params)
    elif code.endswith(".csv"):
        assert code in draws.FILES
    else:
        expression = ast.parse(code, mode="eval").body
        assert not isinstance(expression, ast.Name), "write our names in full"
        for node in ast.walk(expression):
            if isinstance(node, ast.Call | ast.Attribute):
                resolve(node)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str):
                assert any(f'"{node.value}"' in source for source in SOURCES)


@pytest.mark.parametrize("program", sections(MIGRATION))
def test_migration_gives_a_counterpart_that_exists_or_a_reason(program):
    cells = [right for _, right in rows(sections(MIGRATION)[program])]
    assert cells and all(CODE.search(cell) or cell.startswith("not needed: ") for cell in cells)
    for code in CODE.findall(" ".join(cells)):
        check(code)


@pytest.mark.parametrize(
    "code",
    [
        "fit.plot_nothing()",
        "model.sample(nIter=...)",
        'model.sample(moves=["m9"])',
        "bc.TimeCourse(start_mean=dist.Norm(0, 1))",
        "bc.TimeCourse(mean_vec=...)",
        "bayesclust direct",
        "--skip",
        "draws_cs.csv",
    ],
)
def test_a_counterpart_that_does_not_exist_is_noticed(code):
    with pytest.raises((AssertionError, AttributeError)):
        check(code)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_is_indexed_and_its_links_lead_somewhere(page):
    assert page == PAGES[0] or f"]({page.relative_to(ROOT)})" in PAGES[0].read_text()
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!http)([^#)]*)#?([^)]*)\)", prose):
        target = page.parent / (path or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), (path, anchor)


def test_every_library_that_the_source_imports_is_declared():
    def canonical(requirement):
        return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")

    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = project["dependencies"], *project["optional-dependencies"].values()
    assert all(">=" in requirement for group in groups for requirement in group)
    declared = {canonical(requirement) for group in groups for requirement in group}

    nodes = [node for source in SOURCES for node in ast.walk(ast.parse(source))]
    modules = [n.module for n in nodes if isinstance(n, ast.ImportFrom) and not n.level]
    modules += [alias.name for n in nodes if isinstance(n, ast.Import) for alias in n.names]
    imported = {module.split(".")[0] for module in modules} - sys.stdlib_module_names
    providers = packages_distributions()
    assert {
        module
        for module in imported - {bc.__name__}
        if declared.isdisjoint(map(canonical, providers[module]))
    } == set()
