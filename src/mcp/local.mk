cli_sources += src/mcp/answer.c src/mcp/answer.h src/mcp/catalog.c src/mcp/catalog.h \
	src/mcp/mcp.c src/mcp/outline.c src/mcp/outline.h src/mcp/rpc.c src/mcp/rpc.h \
	src/mcp/history.c src/mcp/tools.c src/mcp/tools.h
cli_sources += src/mcp/access.c src/mcp/access.h src/mcp/control.c src/mcp/control.h \
	src/mcp/elicit.c src/mcp/elicit.h
