cli_sources += lib/jobs/entry.c lib/jobs/input.c lib/jobs/jobs.h lib/jobs/output.c \
	lib/jobs/output.h lib/jobs/overflow.c lib/jobs/overflow.h lib/jobs/ports.c lib/jobs/table.c \
	lib/jobs/tap.c lib/jobs/tap.h
host_sources += lib/jobs/sessions.c lib/jobs/sessions.h
execdinclude_HEADERS += include/execd/session.h
