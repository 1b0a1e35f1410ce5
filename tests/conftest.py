import os

import pytest
from hypothesis import settings

os.environ["MPLBACKEND"] = "agg"  # or the manual's examples would open windows
settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail a test that skips, as for lack of a screen")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _judged((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _judged((yield), collector.config)


def _judged(report, config):
    is_strict = config.getoption("--no-skips") and not hasattr(report, "wasxfail")
    if report.skipped and is_strict and "deep extra" not in report.longrepr[-1]:  # that one takes gigabytes
        report.outcome, report.longrepr = "failed", f"{report.longrepr[-1]}, which --no-skips forbids"
    return report
