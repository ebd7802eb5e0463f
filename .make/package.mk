# Installing and packaging.

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
MANDIR ?= $(PREFIX)/share/man
BASH_COMPLETION_DIR ?= $(PREFIX)/share/bash-completion/completions
ZSH_COMPLETION_DIR ?= $(PREFIX)/share/zsh/site-functions

VERSION = $(shell sed -n 's/.*VERSION "\(.*\)"/\1/p' pmp/base/version.h)
DISTRIBUTED = Makefile README.md man pmp tests tui .ci .make .clang-format .clang-tidy .flake8 .gitignore

.PHONY: install uninstall dist deb static

install: $(BUILD)/pmp
	install -D -m 755 $< '$(DESTDIR)$(BINDIR)/pmp'
	install -D -m 644 man/pmp.1 '$(DESTDIR)$(MANDIR)/man1/pmp.1'
	install -D -m 644 man/pmp-profile.5 '$(DESTDIR)$(MANDIR)/man5/pmp-profile.5'
	install -D -m 644 pmp/cli/completion/pmp.bash '$(DESTDIR)$(BASH_COMPLETION_DIR)/pmp'
	install -D -m 644 pmp/cli/completion/pmp.zsh '$(DESTDIR)$(ZSH_COMPLETION_DIR)/_pmp'

uninstall:
	rm -f '$(DESTDIR)$(BINDIR)/pmp' '$(DESTDIR)$(MANDIR)/man1/pmp.1' '$(DESTDIR)$(MANDIR)/man5/pmp-profile.5' \
		'$(DESTDIR)$(BASH_COMPLETION_DIR)/pmp' '$(DESTDIR)$(ZSH_COMPLETION_DIR)/_pmp'

dist:
	@mkdir -p $(BUILD)
	tar --create --gzip --file=$(BUILD)/pmp-$(VERSION).tar.gz --transform='s,^,pmp-$(VERSION)/,S' \
		--sort=name --owner=0 --group=0 --numeric-owner --exclude=__pycache__ $(DISTRIBUTED)

DEB_ROOT = $(BUILD)/deb/debian/pmp

deb: packages/deb
	rm -rf $(BUILD)/deb
	+@$(SUBMAKE) install DESTDIR=$(DEB_ROOT) PREFIX=/usr ZSH_COMPLETION_DIR=/usr/share/zsh/vendor-completions
	CC='$(CC)' STRIP='$(STRIP)' sh .make/deb.sh $(BUILD)/deb $(VERSION)

# The same objects, linked with the static libraries. Such a pmp must not call dlopen, which glibc would warn of.
# gcc's unwinder comes first, as libunwind before 1.4 has functions of the same names.
# Ours comes last again, for what some versions of those lack.
$(BUILD)/pmp-static: private LINK_MODE = -static -Wl,--wrap=dlopen,--defsym=__wrap_dlopen=dlopen_nothing
$(BUILD)/pmp-static: private LIBRARY_LIBS = -Wl,--undefined=_Unwind_Resume,--start-group -lgcc_eh $(shell $(PKG_CONFIG) --static --libs $(LIBRARIES)) -Wl,--end-group $(BUILD)/libpmp.a
$(BUILD)/pmp-static: $(call objects,pmp/cli/main.c) $(BUILD)/libpmp.a
	$(LINK)

static: packages/static
	+@$(SUBMAKE) $(BUILD)/pmp-static
