helper_sources += lib/process/link.h
