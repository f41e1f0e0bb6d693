# Power cuts on loop images of ext4 and xfs. It needs root.

.PHONY: test-power

test-power:
	@scripts/packages build run test power
	$(MAKE) -j$(JOBS) VARIANT=release all
	tests/power/run build/release -q -n $(JOBS) $(or $(TESTS),tests/power)
