# Where this Python looks under the prefix. If nowhere, it is Debian's name for /usr.
PYTHON = $(firstword $(wildcard /usr/bin/python3) python3)
pythondir = $(firstword $(filter $(prefix)/lib%,$(shell $(PYTHON) -c \
	'import site; print(*site.getsitepackages(), site.getusersitepackages())' 2>/dev/null)) \
	$(prefix)/lib/python3/dist-packages)

pymoduledir = $(pythondir)/execd
dist_pymodule_DATA = lib/python/execd/__init__.py lib/python/execd/_job.py \
	lib/python/execd/_native.py lib/python/execd/_options.py lib/python/execd/_result.py \
	lib/python/execd/_history.py lib/python/execd/_sandbox.py lib/python/execd/py.typed
dist_python_DATA = lib/python/pytest_execd.py

# By these pytest finds the fixtures.
pymetadatadir = $(pythondir)/execd.egg-info
dist_pymetadata_DATA = lib/python/metadata/PKG-INFO lib/python/metadata/entry_points.txt

EXTRA_DIST += lib/python/backend.py lib/python/pyproject.toml

# An empty directory named execd could still be imported.
uninstall-hook:
	rm -rf '$(DESTDIR)$(pymoduledir)' '$(DESTDIR)$(pymetadatadir)' \
		'$(DESTDIR)$(pythondir)'/__pycache__/pytest_execd.*
