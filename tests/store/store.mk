.PHONY: store-test

store-test: ## install MinIO from conda-forge under TOOLS_HOME, and test S3 against it
	@$(INSTALL_PACKAGES) build test
	@tests/setup/conda-install $(TOOLS_HOME)/minio minio-server
	@$(MAKE) -s $(IN_PARALLEL) all
	$(PYTEST) tests/store
