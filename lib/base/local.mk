host_sources += lib/base/arena.c lib/base/arena.h lib/base/buffer.c lib/base/buffer.h \
	lib/base/clock.h lib/base/error.c lib/base/error.h lib/base/io.c lib/base/io.h \
	lib/base/macros.h lib/base/message.c lib/base/message.h lib/base/pack.c lib/base/pack.h \
	lib/base/pump.c lib/base/pump.h \
	lib/base/spawn.c lib/base/spawn.h lib/base/json.c lib/base/json.h lib/base/text.c lib/base/utf8.h
host_sources += lib/base/json_parse.c lib/base/json_parse.h lib/base/limit.h
host_sources += lib/base/board.c lib/base/board.h
host_sources += lib/base/question.c lib/base/question.h
