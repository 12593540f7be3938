/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Probes for the features that a kernel can lack, because it is older or was
 * configured without them. Each *_missing() returns the reason to skip a test, or
 * NULL if the feature is there; see feature_missing(). Call machine_prepare() first.
 */
#ifndef PERF_EXT_FEATURE_H
#define PERF_EXT_FEATURE_H

#include "source.h"

/* Can events like @attr share a counter? */
const char *sharing_missing(struct perf_event_attr attr);
/* source_prepare(), and then sharing_missing() for that source */
const char *share_prepare(const char *name);

/* perf_event_attr::start_paused, and the PAUSE and RESUME ioctls */
const char *pause_missing(void);

/* perf_event_attr::exclude_task, exclude_softirq and exclude_hardirq */
const char *exclusion_missing(void);

/* PERF_FLAG_MOVABLE, PERF_FLAG_DETACHED, and the ATTACH and DETACH ioctls */
const char *moves_missing(void);

/* source_prepare(), for a test that needs all of the features above */
const char *all_features_prepare(const char *name);

/* Does a mapped event of the source keep its shared counter? Only a core PMU may allow that. */
bool mapped_events_share(void);

#endif /* PERF_EXT_FEATURE_H */
