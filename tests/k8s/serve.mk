.PHONY: pod-test-minio

pod-test: pod-test-minio

pod-test-minio:
	@tests/setup/conda-install $(TOOLS_HOME)/minio minio-server
