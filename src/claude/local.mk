cli_sources += src/claude/claude.c src/claude/claude.h src/claude/files.c src/claude/files.h \
	src/claude/hook.c src/claude/hook.h src/claude/hook_files.c src/claude/hook_shell.c \
	src/claude/review.c src/claude/rules.c src/claude/settings.c src/claude/shown.c

include src/launch/local.mk
