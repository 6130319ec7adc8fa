#include "keeper/audit.h"

#include "base/clock.h"

static int append(struct keeper *keeper, const char *event, struct json_object *record, bool whole)
{
    /* json-c leaves the job's words in this heap, which the next shell would inherit. */
    keeper->retiring = true;
    if (whole && json_put(record, "job", json_text(keeper->job.spec.options.name)))
        return json_audit(keeper->setup->audit_fd, event, record);
    json_object_put(record);
    return -ENOMEM;
}

int audit_job(struct keeper *keeper)
{
    const struct job *job = &keeper->job;
    const struct job_spec *spec = &job->spec;
    const char *text = spec->command ? spec->command : spec->script;
    const char *const *words = spec->argv ? spec->argv : spec->args;

    if (keeper->setup->audit_fd < 0 || job->was_kept)
        return 0;
    struct json_object *record = json_object_new_object();
    bool whole =
        (!text || json_put(record, "command", json_text(text))) &&
        (!words || !*words || json_put(record, "argv", json_texts(words))) &&
        json_put(record, "cwd", json_text(spec->options.cwd)) &&
        json_put(record, "status",
                 json_object_new_int(job->fault.code ? EXECD_STATUS_FAULT : job->result.status)) &&
        json_put(record, "outcome", json_text(execd_outcome_name(job->result.outcome))) &&
        json_put(record, "duration_us", json_object_new_uint64(clock_now_us() - job->started_us));
    return append(keeper, "job", record, whole);
}

int audit_command(struct keeper *keeper, size_t caller, const char *const *argv,
                  const struct policy_decision *decision)
{
    const char *caller_name = keeper->setup->policy->grants[caller].command;

    if (keeper->setup->audit_fd < 0)
        return 0;
    struct json_object *record = json_object_new_object();
    bool whole = json_put(record, "command", json_text(decision->command)) &&
                 json_put(record, "caller", json_text(caller_name ? caller_name : "session")) &&
                 json_put(record, "argv", json_texts(argv)) &&
                 json_put(record, "allowed", json_object_new_boolean(decision->allowed)) &&
                 (!decision->reason || json_put(record, "reason", json_text(decision->reason)));
    return append(keeper, "command", record, whole);
}
