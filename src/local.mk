include src/daemon/local.mk
include src/agent/local.mk
include src/explain/local.mk
