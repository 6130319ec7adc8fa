# Generated programs, against bash. SEED and COUNT choose others.
exec python3 -B "${top_srcdir:?}/tests/shell/compare.py" "${top_builddir:?}/src/agent-sandbox" \
    --seeds "${SEED:-1}" "${COUNT:-800}"
