host_sources += lib/workdir/checkout.c lib/workdir/checkout.h lib/workdir/config.c \
	lib/workdir/diff.c lib/workdir/diff.h lib/workdir/disk.c lib/workdir/disk.h \
	lib/workdir/divert.c lib/workdir/divert.h lib/workdir/events.c lib/workdir/events.h \
	lib/workdir/gitlock.c lib/workdir/gitlock.h lib/workdir/harmless.h \
	lib/workdir/harmless_files.c lib/workdir/harmless_keys.c lib/workdir/held.c \
	lib/workdir/history.c lib/workdir/history.h lib/workdir/index.c lib/workdir/index.h \
	lib/workdir/keydiff.c lib/workdir/keydiff.h lib/workdir/listing.c lib/workdir/objects.c \
	lib/workdir/objects.h lib/workdir/old_record.c lib/workdir/outside.c lib/workdir/outside.h \
	lib/workdir/pid_files.c lib/workdir/pid_files.h \
	lib/workdir/place.c lib/workdir/places.h lib/workdir/rebase.c lib/workdir/record.c \
	lib/workdir/record.h lib/workdir/scan.c lib/workdir/scan.h lib/workdir/search.c \
	lib/workdir/storage.c lib/workdir/storage.h lib/workdir/tracked.c lib/workdir/tree.c \
	lib/workdir/walk.c lib/workdir/workdir.c lib/workdir/workdir.h
execdinclude_HEADERS += include/execd/held.h
helper_sources += lib/workdir/changes.c lib/workdir/changes.h lib/workdir/changes_save.c
include lib/workdir/undo/local.mk
