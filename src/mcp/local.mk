cli_sources += src/mcp/answer.c src/mcp/answer.h src/mcp/capture.c src/mcp/capture.h \
	src/mcp/catalog.c src/mcp/catalog.h src/mcp/mcp.c src/mcp/overflow.c src/mcp/overflow.h \
	src/mcp/rpc.c src/mcp/rpc.h src/mcp/session.c src/mcp/session.h src/mcp/tap.c src/mcp/tap.h \
	src/mcp/tools.c src/mcp/tools.h
