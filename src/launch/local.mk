cli_sources += src/launch/command.c src/launch/console.c src/launch/console.h src/launch/follow.c \
	src/launch/launch.c src/launch/launch.h src/launch/presets.c src/launch/profile.c \
	src/launch/profile.h src/launch/queries.c src/launch/requests.c src/launch/requests.h
