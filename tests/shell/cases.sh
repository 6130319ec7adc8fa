# The whole language, case by case, against bash.
here=${top_srcdir:?}/tests/shell
exec python3 -B "$here/compare.py" "${top_builddir:?}/src/agent-sandbox" "$here"/cases/*.cases
