# SPDX-License-Identifier: GPL-2.0

CFLAGS += -Wall -O2 $(KHDR_INCLUDES)
LDLIBS += -lpthread

TEST_GEN_PROGS := $(patsubst %.c,%,$(wildcard *_test.c))
LOCAL_HDRS += $(wildcard *.h)

include ../lib.mk

$(TEST_GEN_PROGS): event.c machine.c probe.c source.c
$(TEST_GEN_PROGS): bpf.c
$(OUTPUT)/remote_test: unit.c
$(TEST_GEN_PROGS): feature.c
$(OUTPUT)/random_test: model.c prng.c sequence.c worker.c
$(OUTPUT)/share_fair_test: plot.c
$(OUTPUT)/share_exclude_test: guest.c
$(OUTPUT)/torture_test: chaos.c model.c prng.c sequence.c worker.c
$(OUTPUT)/share_uncore_test: unit.c
$(TEST_GEN_PROGS): sbi.c
