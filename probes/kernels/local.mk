EXTRA_DIST += probes/kernels/run probes/kernels/init probes/kernels/guest

# KERNELS are booted side by side. CGROUP_TESTS run a second time, with a delegated cgroup.
KERNELS = 6.1 6.12
KERNEL_TESTS = $(filter tests/confine/%_test tests/git/%_test tests/core/lifetime_test \
	tests/core/limits_test,$(TESTS))
CGROUP_TESTS = tests/confine/limits_test tests/core/lifetime_test
probe-kernels: all
	@$(MAKE) $(AM_MAKEFLAGS) check TESTS= >/dev/null
	@$(srcdir)/probes/kernels/run '$(KERNELS)' '$(KERNEL_TESTS)' '$(CGROUP_TESTS)'

.PHONY: probe-kernels
