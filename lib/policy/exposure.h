/* For a profile that the environment names, where no person has chosen it for this call. */
#ifndef POLICY_EXPOSURE_H
#define POLICY_EXPOSURE_H

#include <execd.h>

/* Fails if a job could have written the profile, one that it extends, or a link on the way. */
int exposure_check_profile(const char *profile, struct execd_error *error);

#endif
