#!/usr/bin/env python3
"""Prints the totals of Meson's JSON test logs, and fails unless some test passed and none failed.

Usage: count_tests.py [LOG...]
"""

import json
import re
import sys
from collections import Counter
from pathlib import Path


def outcome(line: str) -> str:
    test = json.loads(line)
    # A doctest program succeeds even if its filter matches no test case, or if it skips them all.
    ran_nothing = re.search(r"^\[doctest\] test cases: +0 \|", test.get("stdout", ""), re.MULTILINE)
    if test["result"] == "OK":
        return "skipped" if ran_nothing else "passed"
    return "skipped" if test["result"] == "SKIP" else "failed"


if __name__ == "__main__":
    totals = Counter(outcome(line) for log in sys.argv[1:] for line in Path(log).read_text().splitlines())
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped", flush=True)
    if not totals["passed"] and not totals["failed"]:
        sys.exit("No test ran, which is a failure.")
    sys.exit(1 if totals["failed"] else 0)
