EXTRA_DIST += tests/base/testing.h
