/* The little of HTTP/1.1 (RFC 9112) that a forward proxy must understand. No I/O. */
#ifndef NET_HTTP_H
#define NET_HTTP_H

#include "policy/host.h"

enum {
    HTTP_MAX_HEAD_BYTES = 64 * 1024
};

struct http_span {
    const char *text;
    size_t length;
};

/* The spans point into the head that was parsed. */
struct http_request {
    struct net_host host;
    bool connect;
    bool chunked;
    uint64_t content_length;
    struct http_span method, authority, path, version, fields;
};

/* A head runs to its empty line. Returns NULL, or what is wrong with it. Anything that a server
 * could read differently is wrong. */
const char *http_parse_request(const char *head, size_t length, struct http_request *request);

/* Writes the head for the next hop, asking for one exchange only. `proxy_fields` is NULL when that
 * is the server, and else the lines that another proxy needs. */
void http_write_request(const struct http_request *request, const char *proxy_fields,
                        struct buffer *out);

/* Returns the status of a response head, or 0 if it is none. */
unsigned http_response_status(const char *head, size_t length);

/* Copies a response head, saying that the connection will close. */
void http_write_response(const char *head, size_t length, struct buffer *out);

/* Reads the line that starts a chunk. */
bool http_parse_chunk(const char *line, size_t length, uint64_t *size);

bool http_line_is_empty(const char *line, size_t length);

#endif
