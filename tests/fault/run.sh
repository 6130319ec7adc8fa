# The fault test needs programs that as-both-users does not copy, so it runs once, in place.
exec "${top_builddir:?}/tests/fault/fault_test"
