.PHONY: bench-serve

bench-serve: ## measure `serve` beside a busy Tomcat for 30 minutes; BENCH=--help lists the options
	@$(INSTALL_PACKAGES) build bench
	@$(MAKE) -s $(IN_PARALLEL) all
	@$(BENCH_PYTHON) -m bench.sidecar $(BENCH)
