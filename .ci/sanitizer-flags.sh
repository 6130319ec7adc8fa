# Prints the arguments of configure for a build with these sanitizers. The helper programs get no
# environment and often no stderr, so every finding must be fatal.
sanitizer_flags() {
    echo "--disable-static-programs --disable-static" \
        "CFLAGS='-g -O1 -fsanitize=$1 -fno-sanitize-recover=all'"
}
