execdinclude_HEADERS += include/execd/policy.h
host_sources += lib/policy/builtin.c lib/policy/commands.c lib/policy/compose.c \
	lib/policy/decide.c lib/policy/document.c lib/policy/document.h lib/policy/environment.c \
	lib/policy/executable.c lib/policy/executable.h lib/policy/expand.c lib/policy/floor.c \
	lib/policy/git.c lib/policy/git.h lib/policy/gitconfig.c lib/policy/gitfiles.c \
	lib/policy/git_settings.c lib/policy/git_settings.h \
	lib/policy/handle.c lib/policy/handle.h lib/policy/hash.h \
	lib/policy/host.c lib/policy/host.h lib/policy/list.c \
	lib/policy/list.h lib/policy/load.c lib/policy/loader.h lib/policy/outline.c \
	lib/policy/obstacles.c lib/policy/obstacles.h \
	lib/policy/cure.c lib/policy/cure.h lib/policy/tuning.c lib/policy/tuning.h \
	lib/policy/account.c lib/policy/host_data.c lib/policy/loader.c lib/policy/path_lists.c \
	lib/policy/outline.h lib/policy/pack.c lib/policy/path.c lib/policy/path.h \
	lib/policy/policy.h lib/policy/profile.c lib/policy/profile.h lib/policy/protect.c \
	lib/policy/rules.c lib/policy/rules.h lib/policy/schema.c lib/policy/show.c \
	lib/policy/summary.c lib/policy/toolchains.c lib/policy/variables.c lib/policy/variables.h \
	lib/policy/verdict.c lib/policy/workdir.c
host_sources += lib/policy/secrets.c lib/policy/secrets.h lib/policy/settings.c \
	lib/policy/settings.h lib/policy/sieve.h lib/policy/sieve_lines.c lib/policy/sieve_toml.c \
	lib/policy/sieve_xml.c lib/policy/sieve.c
host_sources += lib/policy/homes.c lib/policy/java.c lib/policy/java.h lib/policy/toolfiles.c \
	lib/policy/tools.c lib/policy/tools.h lib/policy/sights.c lib/policy/sights.h
host_sources += lib/policy/path_memory.c lib/policy/path_memory.h
host_sources += lib/policy/obeyed.c lib/policy/obeyed.h lib/policy/stamp.h
host_sources += lib/policy/compose_own.c lib/policy/composer.c lib/policy/composer.h
host_sources += lib/policy/caller.c lib/policy/caller.h lib/policy/exposure.c lib/policy/exposure.h
host_sources += lib/policy/host_program.c lib/policy/host_program.h lib/policy/key_names.c \
	lib/policy/key_obstacles.c lib/policy/key_settings.c lib/policy/key_settings.h \
	lib/policy/keys.c lib/policy/keys.h
host_sources += lib/policy/agent.c lib/policy/agent.h
host_sources += lib/policy/nono.c lib/policy/nono.h
