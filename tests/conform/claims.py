"""Pins what a plugin claims, since the suite passes whatever a plugin declines to claim."""

import unittest
from itertools import product
from typing import Any

HEAD_SIZES = {64, 80, 96, 128, 256}


def check_claims(
    test: unittest.TestCase,
    report: dict[str, Any],
    dtypes: set[str],
    cache_dtypes: set[str],
    may_skip: list[str],
) -> None:
    """Every combination ran, none failed, and no case was skipped but those in `may_skip`."""
    results = report["results"]
    test.assertEqual([r for r in results if r["outcome"] == "failed"], [])
    ran = {
        (r["dtype"], r["kv_cache_dtype"], r["head_size"])
        for r in results
        if r["case"] == "attention.mixed" and r["outcome"] == "passed"
    }
    test.assertEqual(ran, set(product(dtypes, cache_dtypes, HEAD_SIZES)))
    skipped = {r["case"] for r in results if r["outcome"] == "skipped"} - {"*"}
    test.assertEqual({name for name in skipped if not any(p in name for p in may_skip)}, set())
