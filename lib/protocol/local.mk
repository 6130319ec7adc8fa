execdinclude_HEADERS += include/execd/daemon.h
