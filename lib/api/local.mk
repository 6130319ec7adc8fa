host_sources += lib/api/backend.h lib/api/embedded.c lib/api/embedded.h lib/api/embedded_job.c \
	lib/api/embedded_result.c lib/api/helpers.c lib/api/job.c lib/api/job_streams.c \
	lib/api/job_streams.h lib/api/options.c lib/api/policy.c lib/api/startup.c
host_sources += lib/api/gc.c
host_sources += lib/api/held.c
host_sources += lib/api/session.c
host_sources += lib/api/embedded_grant.c lib/api/embedded_policy.c
host_sources += lib/api/grant.c lib/api/granted.c lib/api/granted.h
execdinclude_HEADERS += include/execd/grant.h
