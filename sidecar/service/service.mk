$(BUILD)/sidecar/service/api.o: $(wildcard sidecar/service/page/*)
