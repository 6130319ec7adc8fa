execdinclude_HEADERS += include/execd/policy.h
