# One small library, linked and stripped in the ways that sidecar/native must cope with.

NATIVE_SAMPLES := $(BUILD)/tests/native
NATIVE_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/native_*_test.c))
NATIVE_TEST_FLAGS := -DNATIVE_SAMPLES='"$(abspath $(NATIVE_SAMPLES))"'
TIDY_FLAGS += $(NATIVE_TEST_FLAGS)

$(NATIVE_TESTS:=.o): SIDECAR_FLAGS += $(NATIVE_TEST_FLAGS)
$(NATIVE_TESTS): | $(patsubst %,$(NATIVE_SAMPLES)/%.so,full ibt no-id full-stripped no-id-stripped)

$(NATIVE_SAMPLES)/ibt.so: SAMPLE_FLAGS := -fcf-protection -Wl,-z,ibtplt,-z,now,-z,noseparate-code
$(NATIVE_SAMPLES)/no-id.so: SAMPLE_FLAGS := -Wl,--build-id=none

$(NATIVE_SAMPLES)/%.so: tests/unit/native_sample.c
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) -O2 -fPIC -shared -Wl,--build-id $(SAMPLE_FLAGS) -o $@ $<

$(NATIVE_SAMPLES)/%-stripped.so: $(NATIVE_SAMPLES)/%.so
	objcopy --only-keep-debug $< $(<:.so=.debug)
	objcopy --strip-all --add-gnu-debuglink=$(<:.so=.debug) $< $@
