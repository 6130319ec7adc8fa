#include "../support/support.h"
#include "policy/host.h"

static struct net_host parsed(const char *text)
{
    struct net_host host;
    const char *problem = net_host_parse(text, strlen(text), &host);

    if (problem)
        fail_msg("%s: %s", text, problem);
    return host;
}

static void hosts_are_normalized(void **state)
{
    static const char *const cases[][2] = {
        {"Example.COM.", "example.com"},  {"a_b.example:0443", "a_b.example:443"},
        {"::ffff:10.0.0.1", "10.0.0.1"},  {"[0:0::1]:8080", "[::1]:8080"},
        {"2001:DB8::1", "[2001:db8::1]"},
    };
    char text[NET_HOST_TEXT_SIZE];

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct net_host host = parsed(cases[i][0]);

        assert_string_equal(net_host_format(&host, text), cases[i][1]);
    }
}

static void bad_entries_name_their_fault(void **state)
{
    static const char *const cases[][2] = {
        {"", "missing"},
        {"https://example.com", "no scheme or path"},
        {"example.com/path", "no scheme or path"},
        {"example.com:0", "port"},
        {"example.com:65536", "port"},
        {"*:x", "port"},
        {".example.com", "*.example.com"},
        {"a*.example.com", "*.example.com"},
        {"a..example", "1 to 63"},
        {"user@example.com", "only letters"},
        {"bücher.example", "xn--"},
        {"0x7f.1", "four decimal numbers"},
        {"2130706433", "four decimal numbers"},
        {"[example.com]", "IPv6"},
        {"10.0.0.0/33", "prefix length"},
        {"*.10.0.0.1", "10.0.0.0/8"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_non_null(net_rule_check(cases[i][0]));
        assert_contains(net_rule_check(cases[i][0]), cases[i][1]);
    }
}

static void entries_match_what_they_say(void **state)
{
    static const struct {
        const char *rule, *host;
        bool matches;
    } cases[] = {
        {"example.com", "EXAMPLE.com.:443", true},
        {"example.com", "www.example.com:443", false},
        {"example.com", "example.com.test:443", false},
        {"example.com:443", "example.com:443", true},
        {"example.com:443", "example.com:80", false},
        {"example.com:443", "example.com", true},
        {"*.example.com", "a.b.example.com:1", true},
        {"*.example.com", "example.com:1", false},
        {"*.example.com", "notexample.com:1", false},
        {"*", "example.com:1", true},
        {"*", "203.0.113.7:1", true},
        {"*", "10.0.0.1:1", false},
        {"*:443", "example.com:80", false},
        {"10.0.0.1", "[::ffff:10.0.0.1]:1", true},
        {"10.16.0.0/12", "10.31.255.255:1", true},
        {"10.16.0.0/12", "10.32.0.0:1", false},
        {"fd00::/8", "[fd12::1]:1", true},
        {"::/0", "127.0.0.1:1", false},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct net_host host = parsed(cases[i].host);

        if (net_rule_matches(cases[i].rule, &host) != cases[i].matches)
            fail_msg("%s against %s", cases[i].rule, cases[i].host);
    }
}

static void addresses_have_their_class(void **state)
{
    static const char *const cases[][2] = {
        {"127.9.9.9", "loopback"},
        {"0.0.0.0", "loopback"},
        {"::", "loopback"},
        {"::1", "loopback"},
        {"169.254.7.7", "link-local"},
        {"fe80::1", "link-local"},
        {"172.31.0.1", "private"},
        {"172.32.0.1", "public"},
        {"100.64.0.1", "private"},
        {"192.168.0.1", "private"},
        {"fd00::1", "private"},
        {"64:ff9b::a00:1", "private"},
        {"2002:c0a8:1::", "private"},
        {"224.0.0.1", "reserved"},
        {"2001:db8::1", "public"},
        {"64:ff9b::cb00:7107", "public"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct net_host host = parsed(cases[i][0]);
        const char *class = net_address_class(&host.address);

        assert_string_equal(class ? class : "public", cases[i][1]);
    }
}

static void cures_name_the_flag_or_the_key(void **state)
{
    static const char *const cases[][3] = {
        {"example.com:443", NULL, "allow it with --allow-domain example.com"},
        {"10.0.0.1:80", NULL, "allow it with --allow-domain 10.0.0.1:80"},
        {"[fd00::1]:80", NULL, "allow it with --allow-domain '[fd00::1]:80'"},
        {"localhost:5432", NULL, "allow it with --connect-port 5432"},
        {"example.com:443", "git",
         "add \"example.com\" to network.allow_domain of git in the profile"},
    };

    (void)state;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct net_host host = parsed(cases[i][0]);
        struct buffer cure = {0};

        net_host_cure(&host, cases[i][1], NULL, &cure);
        assert_string_equal(buffer_string(&cure), cases[i][2]);
        buffer_free(&cure);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(hosts_are_normalized),
        cmocka_unit_test(bad_entries_name_their_fault),
        cmocka_unit_test(entries_match_what_they_say),
        cmocka_unit_test(addresses_have_their_class),
        cmocka_unit_test(cures_name_the_flag_or_the_key),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
