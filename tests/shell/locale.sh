# Order, numbers and dates follow the script's locale, as under bash.
set -eu
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
mkdir locales files
localedef -i de_DE -f ISO-8859-1 locales/de_DE
touch files/{a,B,c,_d}

cat >script <<'END'
cd files
echo * [a-c]
[[ a < B ]]; echo $?
[ a \< B ]; echo $?
printf "%.2f %'d %(%B)T\n" 1,5 1234567 0
echo "${EPOCHREALTIME//[0-9]/}"
TIMEFORMAT=%1R; { time :; } 2>&1 | tr -d 0-9
LC_COLLATE=C LC_TIME=C
echo *
printf '%.1f %(%B)T\n' 2 0
END

cat >expected <<'END'
a B c _d a c
0
1
1,50 1.234.567 Januar
,
,
B _d a c
2,0 January
END

under() { env -i PATH=/usr/bin:/bin LOCPATH="$scratch/locales" LANG=de_DE TZ=UTC "$@"; }
under bash script | diff expected -
under "${top_builddir:?}/src/agent-sandbox" exec --unconfined -f script | diff expected -

# A shell serves several jobs, so what one could not find must not stay missing.
# shellcheck disable=SC2016
line='path=$LOCPATH; unset LOCPATH; [[ a < B ]]; export LOCPATH=$path; [[ a < B ]]'
under "$top_builddir/src/agent-sandbox" exec --unconfined "$line"
