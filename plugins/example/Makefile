# Builds against an installed Tenon, from any folder. `make install` adds it to Tenon's plugins.
CFLAGS ?= -O2 -std=c17 -Wall -Wextra
plugindir = $(shell pkg-config --variable=plugindir tenon)

# -z now finds a missing symbol while loading, not in the middle of a step.
example.so: plugin.c device.c step.c cache.c gemm.c token.c example.h
	$(CC) $(CPPFLAGS) $(shell pkg-config --cflags tenon) $(CFLAGS) -fPIC -fvisibility=hidden \
		-shared -Wl,-z,now $(LDFLAGS) -o $@ $(filter %.c,$^) -lm

check: example.so
	tenon conform --backend ./example.so

install: example.so
	install -D -m 644 example.so '$(DESTDIR)$(plugindir)/example.so'

clean:
	rm -f example.so

.PHONY: check install clean
