$(BUILD)/viewer/svg.js: sidecar/format/svg.js sidecar/format/viewer/shrink.sed
	@mkdir -p $(@D)
	$(VIEWER_SHRINK) $< >$@

$(BUILD)/sidecar/format/svg.o: sidecar/format/svg.css $(BUILD)/viewer/svg.js
