helper_sources += lib/keeper/audit.c lib/keeper/audit.h lib/keeper/result.c lib/keeper/result.h \
	lib/keeper/stage_pipes.c lib/keeper/stage_pipes.h lib/keeper/broker.c lib/keeper/broker.h \
	lib/keeper/command.c lib/keeper/command.h lib/keeper/explain.c lib/keeper/explain.h \
	lib/keeper/job.c lib/keeper/job.h \
	lib/keeper/keeper.c lib/keeper/keeper.h lib/keeper/lifecycle.c \
	lib/keeper/lifecycle.h lib/keeper/poller.c lib/keeper/poller.h \
	lib/keeper/relay.c lib/keeper/relay.h lib/keeper/report.c lib/keeper/report.h \
	lib/keeper/shell_process.c lib/keeper/shell_process.h lib/keeper/sink.c \
	lib/keeper/sink.h lib/keeper/state.h lib/keeper/streams.c lib/keeper/streams.h \
	lib/keeper/terminal.c lib/keeper/terminal.h \
	lib/keeper/views.c lib/keeper/views.h lib/keeper/watchdog.c lib/keeper/watchdog.h
helper_sources += lib/keeper/session.c lib/keeper/session.h
helper_sources += lib/keeper/job_cgroup.c lib/keeper/job_cgroup.h lib/keeper/limits.c \
	lib/keeper/limits.h lib/keeper/meter.c lib/keeper/meter.h
helper_sources += lib/keeper/ephemeral.c lib/keeper/ephemeral.h
helper_sources += lib/keeper/approval.c lib/keeper/approval.h
