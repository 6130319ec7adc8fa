host_sources += lib/workdir/undo/journal.c lib/workdir/undo/journal.h lib/workdir/undo/mirror.c \
	lib/workdir/undo/mirror.h lib/workdir/undo/mirror_events.c lib/workdir/undo/mirror_file.c \
	lib/workdir/undo/restore.c lib/workdir/undo/restore.h lib/workdir/undo/restore_files.c \
	lib/workdir/undo/restore_obeyed.c lib/workdir/undo/store.c lib/workdir/undo/store.h \
	lib/workdir/undo/version.c lib/workdir/undo/version.h \
	lib/workdir/undo/repository.c lib/workdir/undo/repository.h lib/api/history.c
helper_sources += lib/workdir/undo/preview.c lib/workdir/undo/preview.h lib/workdir/undo/prune.c \
	lib/workdir/undo/recorder.c lib/workdir/undo/recorder.h lib/keeper/history.c \
	lib/keeper/history.h
execdinclude_HEADERS += include/execd/history.h
