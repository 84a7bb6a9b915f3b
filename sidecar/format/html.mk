# The parts of the page that every profile shares, made with the shell's own tools. The viewer's
# modules become one script: their top-level names must differ, and main.js comes last.

VIEWER := sidecar/format/viewer
VIEWER_MODULES := $(sort $(filter-out %/loader.js %/main.js,$(wildcard $(VIEWER)/*.js))) \
	$(VIEWER)/main.js
VIEWER_SHRINK := LC_ALL=C sed -E -f $(VIEWER)/shrink.sed
policy_hash = 'sha256-$$(sha256sum <$(1) | cut -c-64 | tr a-f A-F | basenc -d --base16 | base64)'

$(BUILD)/viewer/viewer.js: $(VIEWER_MODULES) $(VIEWER)/shrink.sed
	@mkdir -p $(@D)
	{ echo '"use strict";{' && $(VIEWER_SHRINK) $(VIEWER_MODULES) && echo '}'; } >$@

$(BUILD)/viewer/loader.js: $(VIEWER)/loader.js $(VIEWER)/shrink.sed
	@mkdir -p $(@D)
	$(VIEWER_SHRINK) $< >$@

$(BUILD)/viewer/style.css $(BUILD)/viewer/body.html: $(BUILD)/viewer/%: $(VIEWER)/%
	@mkdir -p $(@D)
	sed 's/^ *//' $< >$@

$(BUILD)/viewer/viewer.gz: $(addprefix $(BUILD)/viewer/,style.css body.html viewer.js)
	{ printf '<style>' && cat $< && printf '</style>' && cat $(word 2,$^) && printf '\0' && \
		cat $(word 3,$^); } | gzip -9n >$@

$(BUILD)/viewer/policy: $(addprefix $(BUILD)/viewer/,style.css loader.js viewer.js)
	printf %s "default-src 'none'; base-uri 'none'; form-action 'none'; \
	style-src $(call policy_hash,$<); \
	script-src $(call policy_hash,$(word 2,$^)) $(call policy_hash,$(word 3,$^))" >$@

$(BUILD)/sidecar/format/html_write.o: $(addprefix $(BUILD)/viewer/,policy viewer.gz loader.js)
