#include "net/http.h"

#include <ctype.h>
#include <strings.h>

/* Fields that concern one connection only (RFC 9110, 7.6.1 and 11.7). Transfer-Encoding is one too,
 * but the next connection carries the body in the same coding. */
static const char *const hop_fields[] = {
    "Connection", "Proxy-Connection",    "Keep-Alive",         "TE",
    "Upgrade",    "Proxy-Authorization", "Proxy-Authenticate", "Proxy-Authentication-Info",
};

/* What one head says about which of its fields go no further. */
struct hop_options {
    struct http_span names[HTTP_MAX_OPTIONS];
    size_t count;
    bool coded; /* it has a Transfer-Encoding */
};

static const char closing_lines[] = "Connection: close\r\n\r\n";

static bool same(struct http_span a, struct http_span b)
{
    return a.length == b.length && strncasecmp(a.text, b.text, a.length) == 0;
}

static bool equals(struct http_span span, const char *text)
{
    return same(span, (struct http_span){text, strlen(text)});
}

static void skip(struct http_span *span, size_t count)
{
    span->text += count;
    span->length -= count;
}

/* Takes what comes before `separator`, or everything, and drops the separator. */
static struct http_span take(struct http_span *rest, char separator)
{
    const char *end = memchr(rest->text, separator, rest->length);
    struct http_span part = {rest->text, end ? (size_t)(end - rest->text) : rest->length};

    skip(rest, part.length + (end != NULL));
    return part;
}

static struct http_span take_line(struct http_span *rest)
{
    struct http_span line = take(rest, '\n');

    line.length -= line.length && line.text[line.length - 1] == '\r';
    return line;
}

static bool take_prefix(struct http_span *rest, const char *prefix)
{
    bool found = equals((struct http_span){rest->text, MIN(rest->length, strlen(prefix))}, prefix);

    skip(rest, found ? strlen(prefix) : 0);
    return found;
}

/* Empty lines may come before it (RFC 9112, 2.2). */
static struct http_span take_start_line(struct http_span *rest)
{
    struct http_span line = take_line(rest);

    while (!line.length && rest->length)
        line = take_line(rest);
    return line;
}

static struct http_span trimmed(struct http_span span)
{
    while (span.length && isblank((unsigned char)span.text[0]))
        skip(&span, 1);
    while (span.length && isblank((unsigned char)span.text[span.length - 1]))
        span.length--;
    return span;
}

static bool is_token(struct http_span span)
{
    for (size_t i = 0; i < span.length; i++) {
        if (!isalnum((unsigned char)span.text[i]) &&
            (!span.text[i] || !strchr("!#$%&'*+-.^_`|~", span.text[i])))
            return false;
    }
    return span.length > 0;
}

static bool has_control(struct http_span span)
{
    for (size_t i = 0; i < span.length; i++) {
        if (iscntrl((unsigned char)span.text[i]) && span.text[i] != '\t')
            return true;
    }
    return false;
}

static bool parse_size(struct http_span span, unsigned base, uint64_t *size)
{
    static const char digits[] = "0123456789abcdef";

    *size = 0;
    for (size_t i = 0; i < span.length; i++) {
        const char *digit = memchr(digits, tolower((unsigned char)span.text[i]), base);

        if (!digit || *size >> 56)
            return false;
        *size = *size * base + (uint64_t)(digit - digits);
    }
    return span.length > 0;
}

static const char *parse_target(struct http_span target, struct http_request *request)
{
    size_t length = 0;

    if (!request->connect && !(request->secure = take_prefix(&target, "https://")) &&
        !take_prefix(&target, "http://"))
        return "this is a proxy: ask for a whole http:// or https:// URL, or use CONNECT";
    while (length < target.length && (request->connect || !strchr("/?", target.text[length])))
        length++;
    request->authority = (struct http_span){target.text, length};
    skip(&target, length);
    request->path = target;

    const char *problem = net_host_parse(request->authority.text, length, &request->host);
    if (problem || request->host.port)
        return problem;
    request->host.port = request->secure ? 443 : 80;
    return request->connect ? "CONNECT needs a port" : NULL;
}

/* Returns false if there are too many. */
static bool read_options(struct http_span rest, struct hop_options *options)
{
    options->count = 0;
    options->coded = false;
    for (struct http_span line; (line = take_line(&rest)).length;) {
        struct http_span name = trimmed(take(&line, ':'));

        options->coded |= equals(name, "Transfer-Encoding");
        while (equals(name, "Connection") && line.length) {
            if (options->count == HTTP_MAX_OPTIONS)
                return false;
            options->names[options->count] = trimmed(take(&line, ','));
            options->count += options->names[options->count].length > 0;
        }
    }
    return true;
}

static const char *parse_fields(struct http_span rest, struct http_request *request)
{
    struct hop_options options;
    unsigned framings = 0;

    if (!read_options(rest, &options))
        return "Connection names too many options";
    for (struct http_span line; (line = take_line(&rest)).length;) {
        if (has_control(line) || !memchr(line.text, ':', line.length))
            return "a header line is malformed";
        struct http_span name = take(&line, ':'), value = trimmed(line);
        if (!is_token(name))
            return "a header's name is malformed";
        if (equals(name, "Content-Length")) {
            framings++;
            if (!parse_size(value, 10, &request->content_length))
                return "Content-Length is not a number";
        } else if (equals(name, "Transfer-Encoding")) {
            framings++;
            request->chunked = true;
            if (!equals(value, "chunked") || !equals(request->version, "HTTP/1.1"))
                return "the only Transfer-Encoding is HTTP/1.1's chunked";
        }
    }
    return framings > 1 ? "the body's length is given twice" : NULL;
}

const char *http_parse_request(const char *head, size_t length, struct http_request *request)
{
    struct http_span rest = {head, length};
    struct http_span line = take_start_line(&rest);

    *request = (struct http_request){.fields = rest};
    if (has_control(line) || memchr(line.text, '\t', line.length))
        return "this is not an HTTP request";
    request->method = take(&line, ' ');
    struct http_span target = take(&line, ' ');
    request->version = line;
    if (!is_token(request->method) || !(equals(line, "HTTP/1.1") || equals(line, "HTTP/1.0")))
        return "this is not an HTTP/1.1 request";
    request->takes_interim = equals(line, "HTTP/1.1");
    request->connect = equals(request->method, "CONNECT");
    const char *problem = parse_target(target, request);
    return problem ? problem : parse_fields(rest, request);
}

bool http_head_is_empty(const char *head, size_t length)
{
    return take_start_line(&(struct http_span){head, length}).length == 0;
}

static void append(struct buffer *out, struct http_span span, const char *after)
{
    buffer_append(out, span.text, span.length);
    buffer_append_string(out, after);
}

static bool goes_on(struct http_span name, const struct hop_options *options)
{
    /* Whatever Connection says: without its framing, a body could pass for a second request. */
    if (equals(name, "Transfer-Encoding") || equals(name, "Content-Length"))
        return !(options->coded && equals(name, "Content-Length"));
    for (size_t i = 0; i < COUNT_OF(hop_fields); i++) {
        if (equals(name, hop_fields[i]))
            return false;
    }
    for (size_t i = 0; i < options->count; i++) {
        if (same(name, options->names[i]))
            return false;
    }
    return !equals(name, "Host");
}

/* Follows a line that has not been ended yet. A response's folded lines are joined, and blanks
 * before a colon dropped (RFC 9112, 5.1 and 5.2); a request with either has been refused. */
static void copy_fields(struct http_span rest, struct buffer *out)
{
    struct hop_options options;
    bool copying = false;

    read_options(rest, &options);
    for (struct http_span line; (line = take_line(&rest)).length;) {
        if (!isblank((unsigned char)line.text[0])) {
            struct http_span name = trimmed(take(&line, ':'));

            if ((copying = goes_on(name, &options))) {
                buffer_append_string(out, "\r\n");
                append(out, name, ":");
            }
        }
        if (copying)
            append(out, line, "");
    }
    buffer_append_string(out, "\r\n");
}

void http_write_connect(const struct net_host *host, const char *proxy_fields, struct buffer *out)
{
    char text[NET_HOST_TEXT_SIZE];

    buffer_printf(out, "CONNECT %s HTTP/1.1\r\n", net_host_format(host, text));
    buffer_printf(out, "Host: %s\r\n%s\r\n", text, proxy_fields);
}

void http_write_request(const struct http_request *request, const char *proxy_fields,
                        struct buffer *out)
{
    append(out, request->method, " ");
    if (proxy_fields) {
        buffer_append_string(out, request->secure ? "https://" : "http://");
        append(out, request->authority, "");
    }
    /* With no path, OPTIONS is about the whole server (RFC 9112, 3.2.4). */
    if (request->path.length == 0 && equals(request->method, "OPTIONS"))
        buffer_append_string(out, proxy_fields ? "" : "*");
    else if (request->path.length == 0 || request->path.text[0] != '/')
        buffer_append_byte(out, '/');
    append(out, request->path, " ");
    /* The client's own Host could name another site at the same address. */
    append(out, request->version, "\r\nHost: ");
    append(out, request->authority, "");
    copy_fields(request->fields, out);
    buffer_printf(out, "%s%s", proxy_fields ? proxy_fields : "", closing_lines);
}

unsigned http_response_status(const char *head, size_t length)
{
    struct http_span rest = {head, length};
    struct http_span line = take_start_line(&rest), version = take(&line, ' ');
    struct hop_options options;
    uint64_t status;

    if (version.length != strlen("HTTP/1.1") || memcmp(version.text, "HTTP/1.", 7) != 0 ||
        (version.text[7] != '0' && version.text[7] != '1') ||
        !parse_size(take(&line, ' '), 10, &status) || status < 100 || status > 999 ||
        !read_options(rest, &options))
        return 0;
    return (unsigned)status;
}

bool http_status_is_interim(unsigned status)
{
    return status / 100 == 1 && status != 101;
}

void http_write_response(const char *head, size_t length, struct buffer *out)
{
    struct http_span rest = {head, length};

    append(out, take_start_line(&rest), "");
    copy_fields(rest, out);
    buffer_append_string(out, http_response_status(head, length) < 200 ? "\r\n" : closing_lines);
}

bool http_parse_chunk(const char *line, size_t length, uint64_t *size)
{
    struct http_span rest = {line, length};
    struct http_span content = take_line(&rest);

    return parse_size(trimmed(take(&content, ';')), 16, size);
}

bool http_line_is_empty(const char *line, size_t length)
{
    return take_line(&(struct http_span){line, length}).length == 0;
}
