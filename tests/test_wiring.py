"""Nothing registers itself as it is imported, so whatever an `apps.py` forgets would silently never run."""

import pkgutil
from importlib import import_module

import pytest

from cases.reconciliation import books
from sealing import tools
from sealing.jobs import queue
from sealing.policy import Policy, Section, ToolRule

APPS = ("ledger", "sealing", "agents", "cases", "reviewapp")


@pytest.fixture(scope="module")
def defined():
    """Every top-level value of every module of the apps, but for those that need PyTorch."""
    names = (found.name for app in APPS for found in pkgutil.walk_packages(import_module(app).__path__, f"{app}."))
    return [value for name in names if ".training" not in name for value in vars(import_module(name)).values()]


def subclasses(base, values):
    return {value for value in values if isinstance(value, type) and issubclass(value, base) and value is not base}


def test_every_job_is_listed_under_a_name_of_its_own(defined):
    assert {value for value in defined if isinstance(value, queue.JobKind)} == set(queue.kinds.values())


def test_every_policy_section_is_listed(defined):
    sections = {section for section in subclasses(Section, defined) if hasattr(section, "key")}
    assert sections == {*Policy.kinds.values(), *ToolRule.kinds.values()}


def test_every_tool_is_listed_or_is_the_base_of_one_that_is(defined):
    listed = [*tools.builtins.values(), *tools.by_section.values(), *tools.extensions.values()]
    assert subclasses(tools.Tool, defined) <= {base for tool in listed for base in tool.__mro__}


def test_every_book_is_listed(defined):
    assert subclasses(books.Book, defined) == set(books.kinds)
