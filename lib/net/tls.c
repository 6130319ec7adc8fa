#include "net/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>

/* Made on first use, since the authorities take long to read. OpenSSL finds them through
 * SSL_CERT_FILE and SSL_CERT_DIR, and the client would have added Node's. */
static SSL_CTX *shared_context(void)
{
    static SSL_CTX *context;

    if (context || !(context = SSL_CTX_new(TLS_client_method())))
        return context;
    const char *extra = getenv("NODE_EXTRA_CA_CERTS");
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    /* Many servers just hang up. The response's own framing shows whether it is whole. */
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    /* Should these fail, fewer servers are trusted. */
    SSL_CTX_set_default_verify_paths(context);
    if (extra)
        SSL_CTX_load_verify_file(context, extra);
    return context;
}

SSL *tls_create(const struct net_host *host, int fd)
{
    SSL *tls = shared_context() ? SSL_new(shared_context()) : NULL;

    if (tls && SSL_set_fd(tls, fd) && SSL_set1_host(tls, host->name) &&
        (host->is_address || SSL_set_tlsext_host_name(tls, host->name)))
        return tls;
    SSL_free(tls);
    return NULL;
}

void tls_free(SSL *tls)
{
    SSL_free(tls);
}

static ssize_t outcome(const SSL *tls, int result)
{
    int error = SSL_get_error(tls, result);

    if (error == SSL_ERROR_NONE || error == SSL_ERROR_ZERO_RETURN)
        return MAX(result, 0);
    errno = error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE ? EAGAIN : EPROTO;
    return -1;
}

bool tls_shake_hands(SSL *tls)
{
    ERR_clear_error();
    return outcome(tls, SSL_connect(tls)) >= 0 || errno != EAGAIN;
}

const char *tls_problem(const SSL *tls)
{
    long verdict = SSL_get_verify_result(tls);
    const char *reason = ERR_reason_error_string(ERR_peek_error());

    if (verdict != X509_V_OK)
        return X509_verify_cert_error_string(verdict);
    return SSL_is_init_finished(tls) ? NULL : reason ? reason : "it hung up";
}

ssize_t tls_receive(SSL *tls, void *bytes, size_t size, int flags)
{
    ERR_clear_error();
    return outcome(tls, (flags & MSG_PEEK ? SSL_peek : SSL_read)(tls, bytes, (int)size));
}

ssize_t tls_send(SSL *tls, const void *bytes, size_t size)
{
    ERR_clear_error();
    ssize_t sent = outcome(tls, SSL_write(tls, bytes, (int)size));

    if (sent == 0)
        errno = EPIPE;
    return sent ? sent : -1;
}

bool tls_has_more(const SSL *tls)
{
    return SSL_pending(tls) > 0 || SSL_get_shutdown(tls) & SSL_RECEIVED_SHUTDOWN;
}

void tls_end(SSL *tls)
{
    SSL_shutdown(tls);
}
