/* The parser, as execd_check and as the interpreter use it, and the printer of its trees. */
#include <assert.h>
#include <execd.h>

#include "fuzz.h"
#include "interpreter.h"
#include "shell/eval/eval.h"

static void check_listing(const char *line)
{
    struct execd_listing *listing;

    if (execd_check(line, &listing, NULL) < 0)
        abort();
    if (listing->syntax_error)
        assert(listing->syntax_error->line > 0 && *listing->syntax_error->message &&
               !listing->plain);
    for (size_t i = 0; i < listing->command_count; i++) {
        const struct execd_command *command = listing->commands[i];

        assert(!listing->syntax_error && command->line > 0 && command->column > 0);
        assert(!command->words[command->word_count]);
        for (size_t k = 0; k < command->word_count; k++)
            assert(*command->words[k]->source);
    }
    assert(!listing->commands[listing->command_count]);
    execd_listing_free(listing);
}

static void parse_with_aliases(const char *text, bool extglob)
{
    static const char *const aliases[][2] = {{"a", "b "}, {"b", "if a; then"}, {"c", "c $(a <<E"}};
    struct shell *sh = unlinked_shell(NULL);
    struct buffer printed = {0};
    struct parser parser;

    for (size_t i = 0; i < COUNT_OF(aliases); i++, sh->alias_count++)
        symbol_intern(sh, slice_of(aliases[i][0]))->alias =
            memory_duplicate(slice_of(aliases[i][1]));
    source_open(sh, &parser, slice_of(text), 1);
    parser.aliases = true;
    parser.extglob = extglob;
    for (const struct node *node; (node = parser_next(&parser));) {
        print_command(&printed, node);
        print_function_body(&printed, &(struct function){.body = node});
    }
    if (parser.failed)
        syntax_error_display(&parser.error, &printed);
    parser_close(&parser);
    buffer_free(&printed);
    shell_destroy(sh);
}

void fuzz_shell(struct fuzz *in)
{
    char *text = memory_duplicate((struct slice){in->data, in->size});

    check_listing(text);
    parse_with_aliases(text, in->size % 2);
    free(text);
}
