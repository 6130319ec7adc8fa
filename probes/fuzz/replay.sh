# Runs each fuzz target on its seeds, which include every input that once broke it.
set -eu
for seeds in "${top_srcdir:?}"/probes/fuzz/seeds/*; do
    echo "${seeds##*/}"
    "$top_srcdir/probes/in-scratch" TARGET="${seeds##*/}" "${top_builddir:?}/probes/fuzz/targets" \
        "$seeds"/*
done
