host_sources += lib/syntax/arithmetic.c lib/syntax/assignment.c lib/syntax/check.c \
	lib/syntax/command.c lib/syntax/compound.c lib/syntax/condition.c lib/syntax/dollar.c \
	lib/syntax/escape.c lib/syntax/escape.h lib/syntax/keyword.c lib/syntax/parameter.c \
	lib/syntax/parse.h lib/syntax/parser.h lib/syntax/redirect.c lib/syntax/scan.c \
	lib/syntax/source.c lib/syntax/tree.h lib/syntax/word.c
execdinclude_HEADERS += include/execd/syntax.h
