# Programs that stand in for targets.

workloads: $(BUILD)/workloads/launcher

$(BUILD)/workloads/launcher: tests/mocks/launcher.c
	@mkdir -p $(@D)
	$(CC) $(COMMON_FLAGS) $(JNI_FLAGS) -O2 -o $@ $< -ldl
