/* A failure that the sandbox caused names its cure, and never one that gives away too much. */
#include "scenario.h"

/* Prints a command's notes, or all that `why` says, with the scratch directory left out. */
#define TOLD                                                                                       \
    "told() { \"$@\" 2>&1 | sed -n -e \"s|${HOME%/*}||g\" -e 's/^agent-sandbox: //p' -e '/: "      \
    "denied: /p'; }\n"

/* clang-format off */
static const struct scenario scenarios[] = {
    {"why_suggests_neither_the_home_directory_nor_a_protected_path",
     TOLD "mkdir -p ~/.ssh ~/data; touch ~/.ssh/id; ln -s .ssh ~/keys\n"
     "for path in ~ ~/new/f ~/keys/id ~/.aws/new ~/data/new; do\n"
     "  told \"$AS\" why $path | sed -n 's/^read.*grants it; //p'; done\n"
     "told \"$AS\" why ~/.gitconfig | grep -c -e --allow || :\n",
     "it holds too much to grant whole, so grant only the part that is needed\n"
     "create /home/new outside the sandbox, and allow it with --read '/home/new'\n"
     "/home/.ssh is protected\n/home/.aws is protected\nallow it with --read '/home/data'\n0\n"},
};
/* clang-format on */

int main(int argc, char **argv)
{
    return scenarios_run(scenarios, COUNT_OF(scenarios), argc, argv);
}
