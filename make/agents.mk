# The real agents, from npm, against mocks of their APIs. They take over a gigabyte, so `make test` leaves
# them out. AGENTS names a folder in which they are installed already.

AGENTS ?= build/agents

.PHONY: test-agents

build/agents/node_modules/.package-lock.json: tests/agents/package.json
	install -D -m 644 $< build/agents/package.json
	cd build/agents && npm install --no-audit --no-fund

test-agents: all $(AGENTS)/node_modules/.package-lock.json build/microvm/kernel.deb
	@scripts/packages microvm
	WEIR_TEST_AGENTS=$(AGENTS) tests/e2e/run $(BUILD) $(or $(TESTS),tests/agents)
