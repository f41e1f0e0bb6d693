# Builds and tests with the oldest and the newest libraries of conda-forge, shared ones only. It needs micromamba.

.PHONY: test-libraries

test-libraries:
	@scripts/packages build run test
	+JOBS=$(JOBS) tests/libraries/run $(SETS)
