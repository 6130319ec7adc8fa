helper_sources += lib/shell/builtin/builtin.h
