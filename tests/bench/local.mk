TESTS += tests/bench/test_compare.py
