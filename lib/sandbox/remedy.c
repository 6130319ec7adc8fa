/* What is dangerous in git's configuration, and how a thing is set aside. Nothing is deleted. */
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/io.h"
#include "sandbox/survey.h"

#define SUFFIX ".set-aside"

/* From git-config(1), and git-lfs-config(5). */
static const char *const risky_keys[] = {
    "alias.*",
    "browser.*",
    "core.alternaterefscommand",
    "core.askpass",
    "core.editor",
    "core.fsmonitor",
    "core.gitproxy",
    "core.hookspath",
    "core.pager",
    "core.sshcommand",
    "core.worktree",
    "credential.*helper",
    "diff.*.command",
    "diff.*.textconv",
    "diff.external",
    "difftool.*.cmd",
    "difftool.*.path",
    "diff.*tool",
    "filter.*.clean",
    "filter.*.process",
    "filter.*.smudge",
    "gc.recentobjectshook",
    "gpg.*program",
    "gpg.ssh.defaultkeycommand",
    "guitool.*",
    "hook.*",
    "imap.tunnel",
    "include.path",
    "includeif.*",
    "init.templatedir",
    "instaweb.*",
    "interactive.difffilter",
    "lfs.customtransfer.*",
    "lfs.extension.*",
    "lfs.*standalonetransferagent",
    "man.*",
    "merge.*.driver",
    "merge.*tool",
    "mergetool.*.cmd",
    "mergetool.*.path",
    "pager.*",
    "protocol.allow",
    "protocol.ext.allow",
    "remote.*.receivepack",
    "remote.*.uploadpack",
    "remote.*.vcs",
    "sendemail.*cmd",
    "sendemail.*smtpserver*",
    "sequence.editor",
    "submodule.*.update",
    "tar.*.command",
    "trailer.*.cmd",
    "trailer.*.command",
    "uploadpack.packobjectshook",
    NULL,
};

bool remedy_is_risky(const struct git_setting *setting)
{
    static const char *const switches[] = {"core.fsmonitor", "pager.*", NULL};
    static const char *const booleans[] = {"true", "false", "yes", "no", "on",
                                           "off",  "1",     "0",   NULL};
    const char *key = setting->key, *value = setting->value;

    if (!value || !*value || !texts_match(risky_keys, key, FNM_CASEFOLD))
        return false;
    if (text_after(key, "submodule."))
        return *value == '!';
    /* A tool's name is harmless, unless git takes it for the path of a script. */
    if (texts_match(WORDS("diff.*tool", "merge.*tool"), key, 0))
        return strchr(value, '/') != NULL;
    return !texts_match(switches, key, 0) || !texts_have(booleans, value);
}

bool remedy_is_set_aside(const char *path)
{
    return fnmatch("*" SUFFIX, path, 0) == 0;
}

/* A job may have replaced a directory on the way by a link, or taken our rights to the last. */
static int open_parent(struct arena *arena, const char *path)
{
    const char *parent = path_parent(arena, path);
    int fd = path_open(AT_FDCWD, parent, O_RDONLY | O_DIRECTORY);
    struct stat status;

    if (fd >= 0 && faccessat(fd, ".", W_OK, AT_EACCESS) < 0 && fstat(fd, &status) == 0)
        fchmod(fd, status.st_mode | S_IRWXU);
    return fd;
}

static const char *unused_name(struct arena *arena, const char *name)
{
    return text_printf(arena, "%.200s.%jx" SUFFIX, name, (uintmax_t)clock_read_us(CLOCK_REALTIME));
}

int remedy_rename(struct arena *arena, const char *path, const char **name)
{
    const char *old = path_name(path);
    int directory = open_parent(arena, path), rc = 0;

    if (directory < 0)
        return directory;
    *name = text_printf(arena, "%.200s" SUFFIX, old);
    if (renameat2(directory, old, directory, *name, RENAME_NOREPLACE) < 0 &&
        renameat(directory, old, directory, *name = unused_name(arena, old)) < 0)
        rc = -errno;
    io_close(&directory);
    return rc;
}

int remedy_write(struct arena *arena, const char *path, const char *text, size_t length)
{
    const char *name = path_name(path), *draft = unused_name(arena, name);
    int directory = open_parent(arena, path);
    struct stat status;

    if (directory < 0)
        return directory;
    int fd = io_own(openat(directory, draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
    int rc = fd < 0 ? fd : io_write_all(fd, text, length);
    /* An owner that this namespace cannot name stays lost, as when git saves the file. */
    if (rc == 0 && fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        ((fchown(fd, status.st_uid, status.st_gid) < 0 && errno != EINVAL && errno != EPERM) ||
         fchmod(fd, status.st_mode & 0666) < 0))
        rc = -errno;
    if (rc == 0 && renameat(directory, draft, directory, name) < 0)
        rc = -errno;
    if (rc < 0 && fd >= 0)
        unlinkat(directory, draft, 0);
    io_close(&fd);
    io_close(&directory);
    return rc;
}

void remedy_comment_out(const struct git_config *config, const struct git_setting *setting,
                        const char *const *values, struct buffer *out)
{
    buffer_append_string(out, "# set aside by agent-sandbox: ");
    for (size_t at = setting->start; at < setting->end; at++) {
        if (config->text[at] != '\n')
            buffer_append_byte(out, config->text[at]);
        else if (at + 1 < setting->end)
            buffer_append_string(out, "\n# ");
    }
    buffer_append_byte(out, '\n');
    for (; *values; values++) {
        buffer_printf(out, "\t%s = \"", strrchr(setting->key, '.') + 1);
        for (const char *byte = *values; *byte; byte++) {
            if (strchr("\"\\\n", *byte))
                buffer_append_byte(out, '\\');
            buffer_append(out, *byte == '\n' ? "n" : byte, 1);
        }
        buffer_append_string(out, "\"\n");
    }
}
