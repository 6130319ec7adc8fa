/* The little of HTTP/1.1 (RFC 9112) that a forward proxy must understand. No I/O. */
#ifndef NET_HTTP_H
#define NET_HTTP_H

#include "policy/host.h"

enum {
    HTTP_MAX_HEAD_BYTES = 64 * 1024,
    HTTP_MAX_OPTIONS = 32, /* in the Connection fields of one head */
    HTTP_PROXY_LOGIN_REQUIRED = 407,
};

struct http_span {
    const char *text;
    size_t length;
};

/* The spans point into the head that was parsed. */
struct http_request {
    struct net_host host;
    bool connect;
    bool secure;        /* its URL is https:// */
    bool takes_interim; /* HTTP/1.0 has no such responses */
    bool chunked;
    uint64_t content_length;
    struct http_span method, authority, path, version, fields;
};

/* A head runs to its empty line. Returns NULL, or what is wrong with it. Anything that a server
 * could read differently is wrong. */
const char *http_parse_request(const char *head, size_t length, struct http_request *request);

/* Whether it is only the empty lines that may come before a request. */
bool http_head_is_empty(const char *head, size_t length);

void http_write_connect(const struct net_host *host, const char *proxy_fields, struct buffer *out);

/* Writes a plain request's head for the next hop, asking for one exchange only. `proxy_fields` is
 * NULL when that is the server, and else the lines that another proxy needs. */
void http_write_request(const struct http_request *request, const char *proxy_fields,
                        struct buffer *out);

/* Returns the status of a response head, or 0 if it is none. */
unsigned http_response_status(const char *head, size_t length);

/* Whether another head follows. 101 is no such status, and answers nothing that we send. */
bool http_status_is_interim(unsigned status);

/* Copies a response head that has a status. A final one says that the connection will close. */
void http_write_response(const char *head, size_t length, struct buffer *out);

/* Reads the line that starts a chunk. */
bool http_parse_chunk(const char *line, size_t length, uint64_t *size);

bool http_line_is_empty(const char *line, size_t length);

#endif
