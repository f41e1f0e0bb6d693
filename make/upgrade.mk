# Sessions of the last release, used from this build; and this build installed over that release while one runs.

RELEASE ?= 3963351
RELEASED := build/released-$(RELEASE)

.PHONY: test-upgrade

$(RELEASED)/root:
	rm -rf $(RELEASED) && mkdir -p $(RELEASED)/source
	git archive -o $(RELEASED)/source.tar $(RELEASE)
	tar -xf $(RELEASED)/source.tar -C $(RELEASED)/source
	$(MAKE) -j$(JOBS) -C $(RELEASED)/source install VARIANT=release WERROR= DESTDIR=$(abspath $@).new
	mv $@.new $@

test-upgrade: installable $(RELEASED)/root
	WEIR_TEST_RELEASED=$(abspath $(RELEASED))/root tests/e2e/run $(BUILD) -q -n $(JOBS) $(or $(TESTS),tests/upgrade)
