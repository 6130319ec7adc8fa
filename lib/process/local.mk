host_sources += lib/process/spool.c lib/process/spool.h lib/process/tree.c lib/process/tree.h
host_sources += lib/process/usage.c lib/process/usage.h
helper_sources += lib/process/launch.c lib/process/launch.h lib/process/progress.c \
	lib/process/progress.h lib/process/link.c lib/process/link.h lib/process/link_state.h \
	lib/process/namespace.c lib/process/namespace.h
helper_sources += lib/process/clues.c lib/process/clues.h
