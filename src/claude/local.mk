cli_sources += src/claude/claude.c src/claude/files.c src/claude/files.h src/claude/hook.c \
	src/claude/hook.h src/claude/hook_command.c src/claude/hook_files.c src/claude/review.c \
	src/claude/review.h src/claude/settings.c src/claude/settings.h
