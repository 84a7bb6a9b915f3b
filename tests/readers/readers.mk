# Checks by readers that Debian does not package.

.PHONY: readers-test

readers-test: ## install Go from conda-forge, and check pprof files against `go tool pprof`
	@$(INSTALL_PACKAGES) build test
	@tests/setup/conda-install $(TOOLS_HOME)/go go-nocgo
	@$(MAKE) -s $(IN_PARALLEL) all
	@$(PYTEST) tests/readers
