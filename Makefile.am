# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only

AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(top_srcdir)/include \
	-I$(top_srcdir)/prov/uet -I$(top_srcdir)/util \
	$(FABRIC_CFLAGS) $(CMOCKA_CFLAGS) $(PCAP_CFLAGS) $(JANSSON_CFLAGS)
AM_CFLAGS = $(UET_CFLAGS)
# Binding a symbol late would save the registers, keys and all, on the stack.
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,now
if HAVE_LTO
AM_CFLAGS += -flto=auto -ffat-lto-objects -fno-plt
AM_LDFLAGS += -fno-lto
uet_plugin_ldflags = -flto=auto
endif
ACLOCAL_AMFLAGS = -I config

# The fragments below add to these.
bin_PROGRAMS =
noinst_PROGRAMS =
check_PROGRAMS =
EXTRA_PROGRAMS =
noinst_LTLIBRARIES =
check_LTLIBRARIES =
dist_bin_SCRIPTS =
dist_noinst_SCRIPTS =
dist_check_SCRIPTS =
check_SCRIPTS =
noinst_HEADERS =
dist_doc_DATA = README.md NEWS.md prov/uet/docs/architecture.md \
	prov/uet/docs/performance.md prov/uet/docs/protocol.md \
	prov/uet/docs/sizes.svg
dist_pkgdata_DATA =
man_MANS =
TESTS =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh LICENSE .clang-format .clang-tidy .ci/run util/run

rdmaincludedir = $(includedir)/rdma
rdmainclude_HEADERS =

# libfabric's tree has this name for the library that a plugin links to.
linkback = $(FABRIC_LIBS)

uet_tool_libs = libuet_tool.la libuet_core.la
uet_test_libs = libuet_core.la $(CMOCKA_LIBS)
LDADD = $(uet_test_libs)

AM_TESTS_ENVIRONMENT = \
	export FI_PROVIDER_PATH='$(abs_top_builddir)/.libs' FI_UET_IFACE=lo \
		PYTHONDONTWRITEBYTECODE=1 \
		UET_SRCDIR='$(abs_top_srcdir)' \
		UET_BUILDDIR='$(abs_top_builddir)' \
		UET_SHARED="$${UET_SHARED:-$(abs_top_srcdir)/../shared}" \
		UET_PRELOAD='$(UET_PRELOAD)'; \
	test -z '$(FABRIC_BINDIR)' || PATH='$(FABRIC_BINDIR)':$$PATH;
if HAVE_ASAN
# Lets programs that we did not build, such as fi_pingpong, load the plugin. The
# second option stops a wrong guess at where a loaded library's thread-local data
# lies, which crashes GCC 12's leak check at some addresses.
AM_TESTS_ENVIRONMENT += \
	export ASAN_OPTIONS=verify_asan_link_order=0:intercept_tls_get_addr=0:$$ASAN_OPTIONS;
endif

include prov/uet/Makefile.include

# The simulated network is for tests and uet_sim; the plugin never holds it.
_uet_sim_files =
include prov/uet/sim/Makefile.include
noinst_LTLIBRARIES += libuet_sim.la
libuet_sim_la_SOURCES = $(_uet_sim_files)

include util/common/Makefile.include
include prov/uet/test/layers/Makefile.include
include prov/uet/test/base/Makefile.include
include prov/uet/test/wire/Makefile.include
include prov/uet/test/cms/Makefile.include
include prov/uet/test/tss/Makefile.include
include prov/uet/test/pds/Makefile.include
include prov/uet/test/ses/Makefile.include
include prov/uet/test/net/Makefile.include
include prov/uet/test/runtime/Makefile.include
include prov/uet/test/ofi/Makefile.include
include prov/uet/test/sim/Makefile.include
include prov/uet/test/fuzz/Makefile.include
include fabtests/api/Makefile.include
include fabtests/tss/Makefile.include
include fabtests/interop/Makefile.include
include fabtests/mpi/Makefile.include
include fabtests/verbs/Makefile.include
include fabtests/lab/Makefile.include
include fabtests/bench/Makefile.include
include util/perf/Makefile.include
include util/sim/Makefile.include
include util/dump/Makefile.include
include util/keygen/Makefile.include
include util/info/Makefile.include
include util/stat/Makefile.include
include util/wireshark/Makefile.include
include util/packaging/Makefile.include
include man/Makefile.include

# Builds the tests without running them.
.PHONY: check-programs
check-programs: $(check_LTLIBRARIES) $(check_PROGRAMS) $(check_SCRIPTS)

.PHONY: print-tests
print-tests:
	@printf '%s\n' $(TESTS)

# The tests that use threads, and only what they need: for --enable-tsan. By
# default it sleeps for a second in each exit(), and the tests exit often.
.PHONY: check-threads
check-threads: $(BUILT_SOURCES) libuet-fi.la fabtests/api/api_test \
		fabtests/api/process_test
	@$(AM_TESTS_ENVIRONMENT) \
	export TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=50:$$TSAN_OPTIONS; \
	fabtests/api/api_test threads waiting queues counters endpoint && \
	fabtests/api/process_test

# The flags with which clang-tidy must read the sources.
.PHONY: print-lint-flags
print-lint-flags:
	@echo $(DEFS) $(DEFAULT_INCLUDES) $(AM_CPPFLAGS) $(MPI_CFLAGS) \
		$(CPPFLAGS) $(UET_CFLAGS) -DUET_PLUGIN_DIR=__FILE__
