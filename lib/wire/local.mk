host_sources += lib/wire/fields.c lib/wire/fields.h lib/wire/fields_json.c lib/wire/job.c \
	lib/wire/job.h lib/wire/messages.c lib/wire/messages.h lib/wire/result.c lib/wire/result.h
host_sources += lib/wire/session.c lib/wire/session.h
host_sources += lib/wire/grant.c lib/wire/grant.h
