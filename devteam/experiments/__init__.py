"""The lab: suites, trials, statistics and the report."""
