cli_sources += src/cli/agent.c src/cli/agent.h src/cli/cli.c src/cli/cli.h src/cli/exec.c \
	src/cli/follow.c src/cli/gc.c src/cli/held.c src/cli/main.c src/cli/output_file.c src/cli/output_file.h \
	src/cli/payload.c src/cli/payload.h src/cli/sandbox.c
cli_sources += src/cli/history.c src/cli/history.h src/cli/history_text.c
