# SPDX-License-Identifier: GPL-2.0

CFLAGS += -Wall -O2 $(KHDR_INCLUDES)
LDLIBS += -lpthread

TEST_GEN_PROGS := $(patsubst %.c,%,$(wildcard *_test.c))
LOCAL_HDRS += $(wildcard *.h)

include ../lib.mk

$(TEST_GEN_PROGS): bpf.c event.c machine.c probe.c source.c
$(OUTPUT)/random_test $(OUTPUT)/torture_test: dice.c model.c scene.c worker.c
$(OUTPUT)/torture_test: chaos.c
$(OUTPUT)/share_fair_test: plot.c
$(OUTPUT)/share_exclude_test: guest.c
