helper_sources += lib/shell/builtin/alias.c lib/shell/builtin/attribute.c \
	lib/shell/builtin/builtin.h lib/shell/builtin/caller.c lib/shell/builtin/compgen.c \
	lib/shell/builtin/complete.c lib/shell/builtin/completion.h lib/shell/builtin/condition.c \
	lib/shell/builtin/declare.c lib/shell/builtin/declare.h lib/shell/builtin/directory.c \
	lib/shell/builtin/dirs.c lib/shell/builtin/echo.c lib/shell/builtin/enable.c \
	lib/shell/builtin/format.c lib/shell/builtin/format.h lib/shell/builtin/getopts.c \
	lib/shell/builtin/interactive.c lib/shell/builtin/let.c lib/shell/builtin/listing.c \
	lib/shell/builtin/mapfile.c lib/shell/builtin/primary.c lib/shell/builtin/primary.h \
	lib/shell/builtin/printf.c lib/shell/builtin/read.c lib/shell/builtin/reader.c \
	lib/shell/builtin/reader.h lib/shell/builtin/set.c lib/shell/builtin/table.c \
	lib/shell/builtin/test.c lib/shell/builtin/times.c lib/shell/builtin/ulimit.c \
	lib/shell/builtin/umask.c lib/shell/builtin/unset.c lib/shell/builtin/usage.c
