host_sources += lib/net/host.c lib/net/host.h
helper_sources += lib/net/channel.h lib/net/endpoint.c lib/net/endpoint.h lib/net/net.c \
	lib/net/net.h
