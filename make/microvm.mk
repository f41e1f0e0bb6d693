# Sessions in a microVM, under emulation. `make test` boots one only in tests/e2e/test_microvm.py. The tests have no route out, so the
# kernel's package is fetched here.

MICROVM := build/microvm

.PHONY: test-microvm

$(MICROVM)/kernel.deb:
	rm -rf $(@D)/fetched && mkdir -p $(@D)/fetched
	cd $(@D)/fetched && apt-get -qq download \
	    $$(apt-cache depends linux-image-cloud-amd64 | sed -n 's/.*Depends: \(linux-image-.*\)/\1/p')
	mv $(@D)/fetched/*.deb $@

test-microvm: all $(MICROVM)/kernel.deb build/room/docker
	@scripts/packages microvm
	WEIR_TEST_RUNTIMES=microvm WEIR_TEST_DEADLINE=300 tests/e2e/run $(BUILD) -q -n $(JOBS) \
	    $(or $(TESTS),tests/microvm tests/e2e/test_runtimes.py)
