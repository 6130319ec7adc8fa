execdinclude_HEADERS += include/execd/daemon.h
host_sources += lib/protocol/client.c lib/protocol/client.h lib/protocol/client_daemon.c \
	lib/protocol/client_job.c \
	lib/protocol/frame.c lib/protocol/frame.h lib/protocol/messages.c lib/protocol/messages.h \
	lib/protocol/request.c lib/protocol/request.h
host_sources += lib/protocol/client_grant.c
