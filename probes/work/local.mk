EXTRA_DIST += probes/work/run probes/work/projects.sh

# ROWS picks among the functions of projects.sh. Tools that are missing go into WORK_TOOLS.
WORK_TOOLS = $(abs_builddir)/probes/work-tools
probe-work: all
	@$(srcdir)/probes/work/run $(abs_builddir)/src/agent-sandbox $(WORK_TOOLS) $(ROWS)

.PHONY: probe-work
