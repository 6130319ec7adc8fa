#include "policy/java.h"

#include "policy/policy.h"

#define QUOTE(number) #number
#define PROXY(scheme, port) " -D" scheme ".proxyHost=127.0.0.1 -D" scheme ".proxyPort=" QUOTE(port)

/* Java adds the loopback addresses to nonProxyHosts. The last is for Maven 3.9, which otherwise
 * ignores the rest. */
static const char proxy_options[] = PROXY("http", POLICY_PROXY_PORT)
    PROXY("https", POLICY_PROXY_PORT) " -Dhttp.nonProxyHosts=localhost"
                                      " -Daether.connector.http.useSystemProperties=true";

static const char *value_of(const struct list *environment, const char *name)
{
    return text_or_empty(texts_value(list_texts(environment), name));
}

static void append(struct arena *arena, struct list *environment, const char *name,
                   const char *options)
{
    const char *old = value_of(environment, name);

    if (!strstr(old, options + 1))
        list_set(arena, environment, text_printf(arena, "%s=%s%s", name, old, options + !*old));
}

void java_add_options(struct arena *arena, struct list *environment, bool has_domains)
{
    bool proxied = strcmp(value_of(environment, "https_proxy"), POLICY_PROXY_URL) == 0;
    const char *home = value_of(environment, "HOME");

    for (const char *const *name = WORDS("MAVEN_OPTS", "GRADLE_OPTS"); *name; name++) {
        /* Their scripts split the options into words, each in its own way. */
        if (*home == '/' && !strpbrk(home, " \t\n\"'\\$`*?[") &&
            !strstr(value_of(environment, *name), "-Duser.home="))
            append(arena, environment, *name, text_printf(arena, " -Duser.home=%s", home));
        if (proxied)
            append(arena, environment, *name, proxy_options);
    }
    /* Every JVM announces this one on stderr, so it is set only where it gains a connection. */
    if (proxied && has_domains)
        append(arena, environment, "JAVA_TOOL_OPTIONS", proxy_options);
}
