cli_sources += src/daemon/attach.c src/daemon/background.c \
	src/daemon/cgroup.c src/daemon/cgroup.h \
	src/daemon/client.h src/daemon/command.c src/daemon/command.h \
	src/daemon/connection.c src/daemon/dispatch.c src/daemon/job.c src/daemon/jobs.c \
	src/daemon/sessions.c \
	src/daemon/listener.c src/daemon/listener.h src/daemon/logs.c src/daemon/logs.h \
	src/daemon/namespace.c src/daemon/namespace.h src/daemon/ns_exec.c src/daemon/record.c \
	src/daemon/serve.c src/daemon/server.c src/daemon/server.h src/daemon/store.c \
	src/daemon/store.h src/daemon/up.c
cli_sources += src/daemon/consent.c src/daemon/grant.c src/daemon/peer.c src/daemon/peer.h
