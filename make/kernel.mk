# What needs a kernel set up in a certain way, in an emulator.

.PHONY: test-kernel

test-kernel: build/microvm/kernel.deb
	@scripts/packages build run test kernel
	$(MAKE) -j$(JOBS) VARIANT=release all
	tests/kernel/run $(TESTS)
