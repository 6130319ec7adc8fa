/* Feeds bytes to the proxy's parsers. A request that is accepted must mean the same to a second
 * proxy, and a host must survive being written out and be allowed by its own name. */
#include <stdlib.h>

#include "fuzz.h"
#include "net/http.h"

static bool same_host(const struct net_host *a, const struct net_host *b)
{
    return strcmp(a->name, b->name) == 0 && a->port == b->port && a->is_address == b->is_address;
}

static void check_host(const struct net_host *host)
{
    char text[NET_HOST_TEXT_SIZE];
    struct net_host again;

    net_host_format(host, text);
    if (net_host_parse(text, strlen(text), &again) || !same_host(host, &again) ||
        !net_rule_matches(text, host))
        abort();
}

static void check_request(const struct http_request *request)
{
    struct buffer head = {0};
    struct http_request again;

    check_host(&request->host);
    if (request->connect)
        http_write_connect(&request->host, "", &head);
    else
        http_write_request(request, "", &head);
    if (http_parse_request(head.data, head.length, &again) ||
        !same_host(&request->host, &again.host) || request->connect != again.connect ||
        request->secure != again.secure)
        abort();
    if (!request->connect &&
        (request->chunked != again.chunked || request->content_length != again.content_length))
        abort();
    if (memmem(head.data, head.length, "\r\n\r\n", 4) != head.data + head.length - 4)
        abort();
    buffer_free(&head);
}

void fuzz_proxy(struct fuzz *in)
{
    const char *text = in->data;
    struct http_request request;
    struct buffer copy = {0};
    struct net_host host;
    uint64_t chunk;

    if (!http_parse_request(text, in->size, &request))
        check_request(&request);
    if (!net_host_parse(text, in->size, &host))
        check_host(&host);
    http_parse_chunk(text, in->size, &chunk);
    if (http_response_status(text, in->size))
        http_write_response(text, in->size, &copy);
    copy.length = 0;
    buffer_append(&copy, text, in->size);
    net_rule_check(buffer_string(&copy));
    buffer_free(&copy);
}
