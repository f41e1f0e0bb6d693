# sudo with real packages, Docker and built images. The packages come from the distribution, and are only
# unpacked: no service is installed, and the machine's own Docker client stays as it is.

ROOM := build/room

.PHONY: test-room

$(ROOM)/docker:
	rm -rf $@.new && mkdir -p $@.new
	cd $@.new && apt-get -qq download docker.io containerd runc tini && \
	    for package in *.deb; do dpkg-deb -x $$package . && rm $$package; done
	mv $@.new $@

$(ROOM)/packages:
	rm -rf $@.new && mkdir -p $@.new
	cd $@.new && apt-get -qq download $$(dpkg-query -W -f '$${Package}\n' 'postgresql*' | \
	    grep -xE 'postgresql(-client)?(-common|-[0-9]+)' | xargs dpkg -s 2>/dev/null | sed -n 's/^Package: //p') jq libjq1 libpq5
	mv $@.new $@

$(ROOM)/node_modules/.package-lock.json: tests/room/package.json
	install -D -m 644 $< $(ROOM)/package.json
	cd $(ROOM) && npm install --no-audit --no-fund --ignore-scripts

test-room: all $(ROOM)/docker $(ROOM)/packages $(ROOM)/node_modules/.package-lock.json
	tests/e2e/run $(BUILD) -q -n $(JOBS) $(or $(TESTS),tests/room)
