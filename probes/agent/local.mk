# Checks with real clients. They need npm and its registry, and what `make check` needs.
EXTRA_DIST += probes/agent/claude.ts probes/agent/day.ts probes/agent/eslint.config.js \
	probes/agent/mcp.ts probes/agent/model.ts probes/agent/package.json probes/agent/prepare \
	probes/agent/presets.ts probes/agent/run probes/agent/tsconfig.json

CLAUDE_VERSION = 2.1.358
CODEX_VERSION = 0.177.4
GEMINI_VERSION = 0.72.0
clients = $(abs_builddir)/probes/agent-clients
RUN_CLIENT = SHARE=$(clients) top_srcdir=$(abs_srcdir) top_builddir=$(abs_builddir) \
	$(srcdir)/probes/agent/run

probe-clients:
	@$(srcdir)/probes/agent/prepare $(clients)

probe-mcp: all probe-clients
	@$(RUN_CLIENT) mcp

probe-claude: all probe-clients
	@npm install --no-audit --no-fund --prefix $(clients)/claude \
		@anthropic-ai/claude-code@$(CLAUDE_VERSION) >&2
	@$(RUN_CLIENT) claude

probe-presets: all probe-clients
	@npm install --no-audit --no-fund --prefix $(clients)/presets @openai/codex@$(CODEX_VERSION) \
		@google/gemini-cli@$(GEMINI_VERSION) >&2
	@$(RUN_CLIENT) presets

clean-local:
	rm -rf $(clients)

.PHONY: probe-clients probe-mcp probe-claude probe-presets
