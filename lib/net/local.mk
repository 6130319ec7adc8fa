helper_sources += lib/net/channel.h lib/net/endpoint.c lib/net/endpoint.h lib/net/http.c \
	lib/net/http.h lib/net/net.c lib/net/net.h

# Linked dynamically, so that names resolve through the host's NSS modules.
helper_PROGRAMS += libexec/agent-sandbox/execd-proxy
libexec_agent_sandbox_execd_proxy_SOURCES = lib/net/connection.c lib/net/dial.c lib/net/dial.h \
	lib/net/flow.c lib/net/flow.h lib/net/forward.c lib/net/hop.c lib/net/peer.c lib/net/peer.h lib/net/proxy.c \
	lib/net/proxy.h lib/net/request.c lib/net/resolve.c lib/net/resolve.h lib/net/upstream.c \
	lib/net/upstream.h lib/net/tls.c lib/net/tls.h
libexec_agent_sandbox_execd_proxy_LDADD = $(HELPER_LIBS) $(EVENT_EXTRA_LIBS) $(SSL_LIBS) \
	-lresolv -lpthread
libexec_agent_sandbox_execd_proxy_LDFLAGS = $(AM_LDFLAGS) -Wl,--as-needed
