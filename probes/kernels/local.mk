EXTRA_DIST += probes/kernels/run probes/kernels/init probes/kernels/guest

# KERNELS are booted side by side. The tests run a second time, with a delegated cgroup.
KERNELS = 6.1 6.12
KERNEL_TESTS = $(filter tests/confine/%_test tests/git/%_test tests/core/lifetime_test \
	tests/core/limits_test tests/daemon/serve_test tests/daemon/grants_test,$(TESTS))
probe-kernels: all
	@$(MAKE) $(AM_MAKEFLAGS) check TESTS= >/dev/null
	@$(srcdir)/probes/kernels/run '$(KERNELS)' '$(KERNEL_TESTS)'

.PHONY: probe-kernels
