cli_sources += src/daemon/client.h
