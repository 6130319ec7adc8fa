/* The floor's grants, from the options and the profile; and any set's network. */
#include "policy/host.h"
#include "policy/loader.h"
#include "policy/rules.h"

static void add_option_paths(struct loader *loader, struct wishes *to, const char *const *paths,
                             struct wish wish)
{
    for (; paths && *paths; paths++) {
        const char *given = *paths;

        if (loader->home && *given == '~' && (!given[1] || given[1] == '/'))
            wish.path = text_printf(loader->arena, "%s%s", loader->home, given + 1);
        else if (*given == '/' || (*given && loader->cwd))
            wish.path =
                path_join(loader->arena, loader->cwd, text_printf(loader->arena, "%s", given));
        else
            wish.path = NULL;
        if (!wish.path || (wish.access && !path_type(wish.path)))
            loader_fail(loader, NULL, "%s \"%s\": no such file or directory", wish.origin, given);
        loader_add(loader, to, wish);
    }
}

static void add_options(struct loader *loader)
{
    const struct execd_sandbox_options *options = loader->options;
    struct wishes *floor = &loader->sets[POLICY_FLOOR];

    add_option_paths(loader, floor, options->allow,
                     (struct wish){NULL, LOADER_ALL, WISH_OPTION, .origin = "--allow"});
    add_option_paths(loader, floor, options->read,
                     (struct wish){NULL, LOADER_READ, WISH_OPTION, .origin = "--read"});
    add_option_paths(
        loader, &loader->denied, options->closed,
        (struct wish){.source = WISH_CLOSED, .origin = "the daemon's socket and state are closed"});
    add_option_paths(loader, &loader->denied, options->deny,
                     (struct wish){.source = WISH_PROFILE, .origin = "a deny rule"});
    add_option_paths(loader, &loader->protected, options->read_only,
                     (struct wish){.source = WISH_OPTION, .origin = "a deny rule for edits"});
    add_option_paths(loader, &loader->protected, WORDS(options->audit),
                     (struct wish){.source = WISH_OPTION, .origin = "--audit"});
}

static void add_workdir(struct loader *loader, const struct node *node)
{
    if (!node || strcmp(node->text, "none") == 0)
        return;
    struct wish wish = {.source = WISH_PROFILE, .origin = "workdir.access", .node = node};
    wish.access = (strstr(node->text, "read") ? LOADER_READ : 0) |
                  (strstr(node->text, "write") ? LOADER_WRITE : 0);
    wish.path = loader_expand(loader, "$WORKDIR", node, EXPAND_PATH);
    loader_add(loader, &loader->sets[POLICY_FLOOR], wish);
}

struct policy_limits loader_read_resources(const struct node *resources)
{
    return (struct policy_limits){
        .output_bytes = node_number(resources, "max_output_bytes"),
        .wall_time_ms = node_number(resources, "wall_time_seconds") * 1000,
        .cpu_seconds = node_number(resources, "cpu_seconds"),
        .memory_bytes = node_number(resources, "memory_bytes"),
        .file_size_bytes = node_number(resources, "max_file_size_bytes"),
        .processes = node_number(resources, "max_processes"),
    };
}

void loader_add_floor(struct loader *loader)
{
    static const struct {
        const char *key;
        unsigned access;
    } lists[] = {
        {"allow", LOADER_ALL},
        {"allow_file", LOADER_ALL},
        {"read", LOADER_READ},
        {"read_file", LOADER_READ},
        {"write", LOADER_WRITE},
        {"write_file", LOADER_WRITE},
        {"unix_socket", POLICY_READ | POLICY_CONNECT},
    };
    const struct node *root = loader->profile.root, *files = node_get(root, "filesystem");

    add_options(loader);
    add_workdir(loader, node_get(node_get(root, "workdir"), "access"));
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        loader_add_paths(loader, &loader->sets[POLICY_FLOOR], node_get(files, lists[i].key),
                         (struct wish){.access = lists[i].access}, EXPAND_PATH);
    loader_add_paths(loader, &loader->denied, node_get(files, "deny"), (struct wish){0},
                     EXPAND_DENIAL);
    loader_add_paths(loader, &loader->bypassed, node_get(files, "bypass_protection"),
                     (struct wish){0}, EXPAND_PATH);
    loader_add_network(loader, node_get(root, "network"), POLICY_FLOOR);
    loader->policy->grants[POLICY_FLOOR].limits =
        loader_read_resources(node_get(root, "resources"));
}

static const uint16_t *read_ports(struct loader *loader, const struct node *list,
                                  const uint16_t *given)
{
    static const uint16_t none[] = {0};
    bool seen[UINT16_MAX + 1];
    uint16_t *ports = NULL;
    size_t count = 0;

    if (!list && !given)
        return none;
    memset(seen, 0, sizeof(seen));
    for (const struct node *item = node_first(list); item || (given && *given);) {
        uint16_t port = item ? (uint16_t)item->number : *given++;

        item = item ? item->next : NULL;
        if (port && !seen[port])
            LIST_PUSH(loader->arena, ports, count, port);
        seen[port] = true;
    }
    return ports ? ports : none;
}

static void add_domain(struct loader *loader, struct list *domains, const char *text,
                       const struct node *node)
{
    const char *fault = net_rule_check(text);

    if (fault)
        loader_fail(loader, node, "%s\"%.300s\": %s", node ? "" : "--allow-domain ", text, fault);
    list_add(loader->arena, domains, text_printf(loader->arena, "%s", text));
}

/* The floor's bind the commands too. nono never reaches a link-local address. */
static const char *const *read_denied_domains(struct loader *loader, const struct node *node,
                                              size_t grants)
{
    struct list domains = {0};

    if (grants != POLICY_FLOOR)
        list_add_all(loader->arena, &domains,
                     loader->policy->grants[POLICY_FLOOR].network.deny_domains);
    else if (loader->profile.nono)
        list_add_all(loader->arena, &domains, WORDS("169.254.0.0/16", "fe80::/10"));
    for (struct node *entry = node_items(node, "deny_domain"); entry; entry = entry->next)
        add_domain(loader, &domains, entry->text, entry);
    return list_texts(&domains);
}

/* Names a key that needs a network of the view's own, or gives NULL. */
static const char *forwarded_key(const struct policy_network *network)
{
    return *network->allow_domains   ? "allow_domain (--allow-domain)"
           : *network->open_ports    ? "open_port (--open-port)"
           : *network->connect_ports ? "connect_port (--connect-port)"
                                     : NULL;
}

static bool forwards_proxy_port(const struct policy_network *network)
{
    return net_port_listed(network->open_ports, POLICY_PROXY_PORT) ||
           net_port_listed(network->connect_ports, POLICY_PROXY_PORT);
}

static void check_network(struct loader *loader, const struct node *node,
                          const struct policy_network *network)
{
    const char *forwarded = forwarded_key(network);

    /* Under nono, ports are the exceptions to a block. */
    bool passes_block = loader->profile.nono ? *network->allow_domains : forwarded;
    if (node_items(node, "deny_domain") && policy_shares_network(network))
        loader_fail(loader, node_get(node, "deny_domain"),
                    "only the proxy can refuse a host, so it cannot go with allow_all or "
                    "tcp_connect_ports");
    if (node_number(node, "block") && (passes_block || policy_shares_network(network)))
        loader_fail(loader, node_get(node, "block"), "contradicts the network that is granted");
    if (network->allow_all && (forwarded || *network->tcp_connect_ports))
        loader_fail(loader, node_get(node, "allow_all"),
                    "grants the whole network, so it cannot go with %s",
                    forwarded ? forwarded : "tcp_connect_ports");
    if (*network->tcp_connect_ports && forwarded)
        loader_fail(loader, node_get(node, "tcp_connect_ports"),
                    "uses the host's network, so it cannot go with %s", forwarded);
    if (forwarded && loader->policy->isolation == POLICY_LANDLOCK)
        loader_fail(loader, node, "%s needs a network namespace, and isolation landlock has none",
                    forwarded);
    if (*network->allow_domains && forwards_proxy_port(network))
        loader_fail(loader, node, "port %d is the proxy's wherever domains are allowed",
                    POLICY_PROXY_PORT);
    for (const uint16_t *port = network->open_ports; *port; port++) {
        if (net_port_listed(network->connect_ports, *port))
            loader_fail(loader, node, "port %u cannot be both an open_port and a connect_port",
                        *port);
    }
}

void loader_add_network(struct loader *loader, const struct node *node, size_t grants)
{
    static const struct execd_sandbox_options no_options;
    const struct execd_sandbox_options *options =
        grants == POLICY_FLOOR ? loader->options : &no_options;
    struct policy_network *network = &loader->policy->grants[grants].network;
    struct list domains = {0};

    for (struct node *entry = node_items(node, "allow_domain"); entry; entry = entry->next)
        add_domain(loader, &domains, loader_entry_text(entry, "domain"), entry);
    for (const char *const *text = options->allow_domains; text && *text; text++)
        add_domain(loader, &domains, *text, NULL);
    *network = (struct policy_network){
        .allow_all = node_number(node, "allow_all"),
        .allow_domains = list_texts(&domains),
        .deny_domains = read_denied_domains(loader, node, grants),
        .tcp_connect_ports = read_ports(loader, node_get(node, "tcp_connect_ports"), NULL),
        .open_ports = read_ports(loader, node_get(node, "open_port"), options->open_ports),
        .connect_ports = read_ports(loader, node_get(node, "connect_port"), options->connect_ports),
    };
    network->proxied = loader->policy->isolation == POLICY_NAMESPACES &&
                       !policy_shares_network(network) && !node_number(node, "block") &&
                       !forwards_proxy_port(network);
    check_network(loader, node, network);
}
