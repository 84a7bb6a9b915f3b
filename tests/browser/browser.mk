# The page's tests and static checks. Node.js is needed here, never to build.

NPM_HOME := tests/browser
NPM_READY := $(NPM_HOME)/node_modules/.package-lock.json

.PHONY: browser-test lint-js

$(NPM_READY): $(NPM_HOME)/package-lock.json
	cd $(NPM_HOME) && npm ci --ignore-scripts --no-audit --no-fund

$(BUILD)/tests/browser/make_page: $(BUILD)/tests/browser/make_page.o $(BUILD)/libsidecar.a
	$(CC) $(CFLAGS) $(LDFLAGS) -Wl,--gc-sections -o $@ $^ $(LIBS)

browser-test: all workloads $(BUILD)/tests/browser/make_page $(NPM_READY) ## test the page in Chromium
	FLAMECAR=$(abspath $(BUILD)/flamecar) node --test --test-reporter=spec $(NPM_HOME)/*.test.js

lint-js: $(NPM_READY)
	$(NPM_HOME)/node_modules/.bin/eslint -c $(NPM_HOME)/eslint.config.js sidecar tests
	$(NPM_HOME)/node_modules/.bin/tsc -p $(NPM_HOME)

-include $(BUILD)/tests/browser/make_page.d
