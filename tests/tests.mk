# The suites. Unit tests are one cmocka program for each tests/unit/*_test.c.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*_test.c))
PYTEST = FLAMECAR=$(abspath $(BUILD)/flamecar) $(PYTHON) -B -m pytest -q -c tests/pytest.ini

# Some end-to-end tests start JVMs under other users' ids.
AS_ROOT = $(if $(filter 0,$(shell id -u)),,sudo --preserve-env env PATH="$$PATH")

.PHONY: unit e2e

$(BUILD)/tests/unit/%_test: $(BUILD)/tests/unit/%_test.o $(BUILD)/cmd/options.o $(BUILD)/libsidecar.a
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections -o $@ $^ -lcmocka $(LIBS)

unit: $(UNIT_TESTS) ## run the unit and property tests
	@set -e; for test in $^; do $$test; done

e2e: $(BUILD)/flamecar ## run the binary against real JVMs, a browser and loopback servers
	$(AS_ROOT) $(PYTEST) tests/e2e

-include $(UNIT_TESTS:=.d)
