.PHONY: pod-test

pod-test: ## run the image in real pods, on a cluster that CLUSTER starts (tests/k8s/kind-cluster)
	@$(INSTALL_PACKAGES) build test pod-test
	@$(MAKE) -s $(IN_PARALLEL) image-files workloads
	$(PYTEST) tests/k8s
