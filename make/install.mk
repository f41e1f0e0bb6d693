# Trying, installing and packaging.

MANUALS := share/man/man1/weir.1 share/man/man5/weir.ini.5
COMPLETIONS := share/bash-completion/completions/weir share/zsh/site-functions/_weir \
               share/fish/vendor_completions.d/weir.fish
DOCUMENTS := $(addprefix share/doc/weir/,README.md $(wildcard docs/*.* docs/reference/*) \
               $(patsubst packaging/%,%,$(wildcard packaging/kubernetes/*)))
INSTALLED := $(PROGRAMS) $(DATA) $(MANUALS) $(COMPLETIONS) $(DOCUMENTS) share/weir/apparmor/weir

.PHONY: demo install installable uninstall deb test-package

demo:
	@scripts/packages build run
	@$(MAKE) -s -j$(JOBS) all
	@$(BUILD)/bin/weir demo

$(BUILD)/share/man/man1/weir.1: packaging/weir.1.in $(BUILD)/bin/weir
	@mkdir -p $(@D)
	$(BUILD)/bin/weir manual >$@.commands
	sed -e '/^@COMMANDS@$$/{r $@.commands' -e 'd}' $< >$@

$(BUILD)/share/man/man5/weir.ini.5: docs/reference/configuration.md
	@mkdir -p $(@D)
	{ printf '# NAME\n\nweir.ini - the configuration files of weir\n\n# DESCRIPTION\n'; sed -E '1d; s/^##/#/; s/\[([^][]+)\]\([^)]+\)/\1/g' $<; } | \
	    lowdown -s -Tman --out-no-smarty -M title=WEIR.INI -M section=5 -M source=weir -M date=' ' -o $@
	sed -i '/^\.TH /a .nh\n.ad l' $@

$(BUILD)/share/bash-completion/completions/weir: packaging/completions/weir.bash
	@install -D -m 644 $< $@
$(BUILD)/share/zsh/site-functions/_weir: packaging/completions/weir.zsh
	@install -D -m 644 $< $@
$(BUILD)/share/fish/vendor_completions.d/weir.fish: packaging/completions/weir.fish
	@install -D -m 644 $< $@
$(BUILD)/share/doc/weir/kubernetes/%: packaging/kubernetes/%
	@install -D -m 644 $< $@
$(BUILD)/share/doc/weir/%: %
	@install -D -m 644 $< $@

# The profile names programs by their installed paths, so it follows PREFIX.
$(BUILD)/generated/prefix: FORCE
	$(call remember,$(abspath $(PREFIX)))
$(BUILD)/share/weir/apparmor/weir: packaging/apparmor.in $(BUILD)/generated/prefix
	@mkdir -p $(@D)
	sed 's|@PREFIX@|$(abspath $(PREFIX))|' $< >$@

installable: $(addprefix $(BUILD)/,$(INSTALLED))

# A staged install, as for a package, leaves the machine's own packages alone.
install:
	@$(if $(DESTDIR),:,scripts/packages build run)
	@$(MAKE) installable
	@for file in $(INSTALLED); do \
	    case $$file in bin/* | libexec/* | */bin/*) mode=755 ;; *) mode=644 ;; esac; \
	    install -D -m $$mode "$(BUILD)/$$file" "$(DESTDIR)$(PREFIX)/$$file" || exit 1; \
	done
	@echo "Installed $(DESTDIR)$(PREFIX)/bin/weir"

uninstall:
	@for file in $(INSTALLED); do rm -f "$(DESTDIR)$(PREFIX)/$$file"; done
	@for folder in libexec/weir share/weir share/doc/weir; do \
	    [ ! -d "$(DESTDIR)$(PREFIX)/$$folder" ] || find "$(DESTDIR)$(PREFIX)/$$folder" -type d -empty -delete; \
	done

deb:
	@scripts/packages build package
	packaging/build-deb build/deb

test-package: deb
	@scripts/packages test
	tests/package/run build/deb/weir_*.deb $(TESTS)
