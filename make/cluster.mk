# A real Kubernetes cluster of one node, in namespaces of its own. It needs root and micromamba.

.PHONY: test-cluster

test-cluster:
	@scripts/packages build run test cluster
	$(MAKE) -j$(JOBS) VARIANT=release all
	tests/cluster/run -q $(TESTS)
