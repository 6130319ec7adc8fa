cli_sources += src/agent/agent.c src/agent/agent.h src/agent/answer.c src/agent/answer.h \
	src/agent/capture.c src/agent/capture.h src/agent/catalog.c src/agent/catalog.h \
	src/agent/claude.c src/agent/claude_files.c src/agent/claude_files.h \
	src/agent/claude_review.c src/agent/claude_review.h \
	src/agent/claude_settings.c src/agent/claude_settings.h \
	src/agent/hook.c src/agent/hook.h src/agent/hook_command.c \
	src/agent/hook_files.c src/agent/mcp.c src/agent/overflow.c \
	src/agent/overflow.h src/agent/payload.c src/agent/payload.h src/agent/rpc.c \
	src/agent/rpc.h src/agent/session.c src/agent/session.h src/agent/tap.c \
	src/agent/tap.h src/agent/tools.c \
	src/agent/tools.h
