.PHONY: bench-page

bench-page: ## compare the page's size and first paint with async-profiler's (in ASPROF_HOME)
	@$(INSTALL_PACKAGES) build test
	@$(MAKE) -s $(IN_PARALLEL) all workloads $(NPM_READY)
	@FLAMECAR=$(abspath $(BUILD)/flamecar) node tests/bench/page.js
