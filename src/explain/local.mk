cli_sources += src/explain/check.c src/explain/doctor.c src/explain/explain.c \
	src/explain/explain.h src/explain/profile.c src/explain/why.c
