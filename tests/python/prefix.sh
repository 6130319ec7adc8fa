# Makes $scratch, which any user can read: a prefix that holds this build, and the sources under src.
library=${top_builddir:?}/lib/.libs/libexecd.so.0
# A sanitizer's runtime cannot be loaded into a running Python.
if [ ! -e "$library" ] || grep -q __asan_init "$library"; then exit 77; fi
scratch=$(mktemp -d /var/tmp/execd-test.XXXXXX)
trap 'chmod -R u+rwX "$scratch"; rm -rf "$scratch"' EXIT
mkdir -p "$scratch"/{bin,lib,libexec/agent-sandbox,src}
cp "$library" "$scratch/lib"
cp "$top_builddir/src/agent-sandbox" "$scratch/bin"
cp "$top_builddir"/libexec/agent-sandbox/execd-* "$scratch/libexec/agent-sandbox"
tar -C "${top_srcdir:?}" -c NEWS include lib/python tests/python doc | tar -C "$scratch/src" -x
chmod -R u+w,a+rX "$scratch"
cd "$scratch" || exit
