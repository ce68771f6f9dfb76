from measure.test_report import browser, visit  # noqa: F401
