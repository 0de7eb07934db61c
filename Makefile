# SPDX-License-Identifier: MIT
# "make help" lists the targets. Everything that is built goes to build/.

BUILD := $(CURDIR)/build$(FERRY_ARCH:%=/%)
include scripts/paths.mk

KDIR ?= /lib/modules/$(shell uname -r)/build
# Without KERNELS, the second kernel and the schedule get only the tests that gain most from them.
GATE_GUESTS := 6.12 6.12+late-sample 6.1+poison 6.12x2+sample
GATE := $(if $(filter undefined,$(origin KERNELS)),$(GATE_GUESTS),$(KERNELS))
ALL_STAGES := check check-slow check-hosts check-kselftest check-kernels check-schedules \
	check-trace check-checker check-seeds check-compat check-runner check-asan check-tsan \
	check-clang check-debug coverage arm64 check-arm64 check-systems bench
STAGES := $(ALL_STAGES)
API_TESTS := core acl ipc hccl hcomm hip hipfile ascendc
COMPAT_TESTS := $(API_TESTS) products debugging smi driver
BENCHES = $(or $(BENCH),$(sort $(basename $(notdir $(wildcard $(addprefix selftests/bench/*.,c cpp))))))
# This one needs no driver, and an emulator would distort the vector instructions that it measures.
HOST_BENCHES := kernels
# This one runs in two guests, even where the module is loaded.
LAN_BENCHES := hosts
DRIVER_BENCHES = $(filter-out $(HOST_BENCHES) $(LAN_BENCHES),$(BENCHES))
# Asking for root would send a user to a guest even where the module is loaded.
BENCH_GUEST = $(shell test -r /dev/ferry -a -w /dev/ferry || echo --kernel 6.12 --root)
FRESH_SEED = $(or $(FERRY_SEED),$(shell shuf -i 2-999999999 -n 1))
PREFIX ?= /usr/local
export FERRY_VERSION := 0.2.0

$(if $(KDIR),$(call check_paths,KDIR))
# The installed ferry-run runs make under PREFIX.
$(if $(filter install,$(MAKECMDGOALS)),$(call check_paths,PREFIX))
$(if $(filter %install,$(MAKECMDGOALS)),$(call check_dollars,PREFIX DESTDIR))

MAKEFLAGS += --no-print-directory
# Builds in one checkout take turns, unless one is part of another, and each uses all CPUs.
LOCKED := $(if $(FERRY_LOCKED),,mkdir -p $(BUILD) && FERRY_LOCKED=1 flock $(BUILD)/.lock)
SUBMAKE = $(LOCKED) $(MAKE) $(if $(filter -j%,$(MAKEFLAGS)),,-j$$(nproc))

all: sdk $(if $(FERRY_ARCH),,$(if $(wildcard $(KDIR)/Makefile),kmod))

define HELP
make                  build/sdk, and the module if the running kernel has headers
make sdk              only build/sdk: the libraries, the headers and the commands
make kmod             the module for the kernel in KDIR=...
make arm64            the SDK and the module, cross-compiled
make examples         the manual's programs, in build/examples
make selftests        build the tests, without running them
make demo             an 8-process ring, in a guest if the module is not loaded
make check            the gate: the selftests in guests; narrow with KERNELS=, TARGETS=, TESTS=
make check-all        the gate, arm64, and the stages below down to bench; or those in STAGES=
make check-slow       the slow cases, which the gate leaves out
make check-hosts      jobs that span three hosts, with kills and cut links
make check-kselftest  the selftests under the kernel's own runner
make check-kernels    all of them on 5.10, 6.1 and the newest kernel, or on KERNELS=
make check-schedules  the API tests under the late and the random schedule
make check-trace      the API tests under FERRY_TRACE, which must change no answer
make check-checker    the API tests under FERRY_CHECK, which must raise no false alarm
make check-seeds      the selftests and the random schedule with a fresh seed, or FERRY_SEED=
make check-compat     the last release's tests and library on today's library and driver
make check-runner     the tests of ferry-run, of installing and of the packages
make check-asan       the API tests with ASan and UBSan; check-tsan, with TSan
make check-clang      the API tests on an SDK that clang has built
make check-arm64      the selftests in emulated arm64 guests, with pages of 4 and 16 KiB
make check-systems    the README's commands in fresh, minimal roots of Debian 12 and 13
make check-debug      the selftests on a kernel with KASAN, UBSAN, lockdep and kmemleak
make coverage         the share of the driver's and the library's lines that the selftests reach
make bench            the benchmarks, or those in BENCH=..., in a guest if the module is not loaded
make fuzz             fuzz the ioctls for FERRY_FUZZ_SECONDS (1800)
make lint             all static checks
make format           reformat the C and C++ sources
make docs             the manual, in build/docs/html
make man              the commands' manual pages, in build/docs/man
make install          the SDK and the commands, under PREFIX and DESTDIR; also uninstall
make deb              Debian packages of the module and the SDK
make clean            remove build/
endef

help:
	@:$(info $(HELP))

# All that a target will need is installed, or named, before anything is built.
NEEDS :=
demo check: NEEDS += guest
selftests bench: NEEDS += tests

sdk:
	@scripts/install-deps sdk $(NEEDS)
	+@$(SUBMAKE) -s -C libshim BUILD=$(BUILD)
	@mkdir -p $(BUILD)/sdk/bin && ln -sfr scripts/ferry-run $(BUILD)/sdk/bin/

kmod:
	@test -f $(KDIR)/Makefile || { echo "no kernel headers in $(KDIR); set KDIR" >&2; exit 1; }
	@output=$(BUILD)/kmod/$$(cut -d'"' -f2 $(KDIR)/include/generated/utsrelease.h) && \
		scripts/build-kmod $(KDIR) $$output && echo "built $$output/ferry.ko"

examples: sdk
	+@$(if $(FERRY_ARCH),env -u FERRY_CXX $(MAKE) sdk FERRY_ARCH=)
	+@$(SUBMAKE) -s -C Documentation/examples

selftests: examples
	@scripts/install-deps tests
	+@$(SUBMAKE) -s -C selftests

demo: examples
	@scripts/ferry-run -- $(BUILD)/examples/ring

check: selftests
	@scripts/check --gate host $(GATE)

check-all:
	+@scripts/run-stages $(STAGES:%='$(MAKE) %')

check-slow: selftests
	@scripts/check host+slow 6.12+slow

check-hosts: selftests
	@TARGETS=hosts scripts/check 6.12x3

check-kselftest: selftests
	@scripts/check 6.12+kselftest

check-kernels: selftests
	@scripts/check $(or $(KERNELS),5.10 6.1 latest)

check-seeds: selftests
	@export FERRY_SEED=$(FRESH_SEED) && trap 'echo "FERRY_SEED=$$FERRY_SEED repeats this run"' EXIT && \
		echo "FERRY_SEED=$$FERRY_SEED" && scripts/check host+seeds 6.12+seeds && \
		TARGETS='$(or $(TARGETS),$(API_TESTS))' scripts/check 6.12+random-seeds

check-compat: sdk
	@TARGETS='$(or $(TARGETS),$(COMPAT_TESTS))' scripts/check-compat

check-debug: selftests
	@scripts/check debug

check-runner: examples
	@scripts/install-deps tests
	@TARGETS=runner scripts/check host+runner

check-schedules: selftests
	@TARGETS='$(or $(TARGETS),$(API_TESTS) checker)' \
		scripts/check 6.12+late 6.12+random 6.12x3+late 6.12x3+random

check-trace: selftests
	@TARGETS='$(or $(TARGETS),$(API_TESTS))' scripts/check 6.12+trace 6.12x3+trace

check-checker: selftests
	@TARGETS='$(or $(TARGETS),$(API_TESTS) manual)' EXCUSED=$(CURDIR)/selftests/faulty.txt \
		scripts/check 6.12+checker 6.12x3+checker

check-asan check-tsan: check-%: sdk
	+@TARGETS='$(or $(TARGETS),$(API_TESTS))' scripts/check-sanitized $*

check-clang: selftests
	+@$(SUBMAKE) -s -C libshim CC=clang BUILD=$(BUILD)/clang
	@TARGETS='$(or $(TARGETS),$(API_TESTS) checker debugging smi)' \
		TESTED_SDK=$(BUILD)/clang/sdk scripts/check 6.12+clang

check-arm64:
	+@$(MAKE) selftests FERRY_ARCH=arm64
	@FERRY_ARCH=arm64 scripts/check --gate $(or $(KERNELS),6.1 6.12-16k 6.12-16kx2+sample)

check-systems:
	@scripts/check-systems $(or $(SYSTEMS),bookworm trixie)

coverage: selftests
	@scripts/driver-coverage
	@scripts/library-coverage

fuzz: selftests
	@FERRY_SEED=$(FRESH_SEED) FERRY_FUZZ_SECONDS=$${FERRY_FUZZ_SECONDS:-1800} \
		scripts/ferry-run --kernel debug --root -- $(BUILD)/selftests/stress/fuzz

bench: sdk
	@scripts/install-deps tests
	+@$(SUBMAKE) -s -C selftests/bench
	@$(if $(filter checker,$(BENCHES)), \
		released=$$(scripts/unpack-release) && env -u MAKEFLAGS make -s -C $$released sdk)
	@$(if $(filter $(HOST_BENCHES),$(BENCHES)),selftests/bench/run.sh $(HOST_BENCHES))
	@$(if $(DRIVER_BENCHES), \
		scripts/ferry-run $(BENCH_GUEST) -- selftests/bench/run.sh $(DRIVER_BENCHES))
	@$(if $(filter $(LAN_BENCHES),$(BENCHES)), \
		scripts/ferry-run --hosts 2 --cpus 1 --root -- selftests/bench/run.sh $(LAN_BENCHES))

docs:
	@scripts/build-docs html

man:
	@scripts/build-docs man

install: sdk man

# Through the environment, where a quote in a path is only a character.
install uninstall: export FERRY_PREFIX = $(PREFIX)
install uninstall: export FERRY_DESTDIR = $(DESTDIR)
install uninstall:
	@scripts/package/install $@ "$$FERRY_PREFIX" "$$FERRY_DESTDIR"

deb: sdk man
	@scripts/package/build-debs

arm64:
	+@$(MAKE) sdk FERRY_ARCH=arm64
	@export FERRY_ARCH=arm64 && kernel=$$(scripts/guest-kernel 6.1) && \
		scripts/build-kmod $$kernel/build build/arm64/kmod W=1 KCFLAGS=-Werror
	@echo "built $(CURDIR)/build/arm64/kmod/ferry.ko and $(CURDIR)/build/arm64/sdk"

lint:
	@scripts/lint

format:
	@scripts/lint --format

clean:
	$(call remove,$(BUILD))

.PHONY: all help sdk kmod examples selftests demo check-all $(ALL_STAGES) fuzz docs man
.PHONY: install uninstall deb lint format clean
