/* Private to this folder: what has been sampled of one process image. */
#pragma once

#include "analyzer/base/array.h"
#include "analyzer/wall/remote.h"
#include "analyzer/wall/sampler.h"

enum { SAMPLES_PERIODS = 32, SAMPLES_STRETCHES = 128 };

/* One thread's sleeps at one stack. */
struct sleeps {
    uint32_t thread; /* its index in the profile */
    const char *call;
    GArray *frames; /* struct remote_frame, innermost first */
    bool is_cut;
    uint32_t python_stack; /* see struct ledger_thread */
    int64_t samples, off_cpu_ns;
    int64_t by_period_ns[SAMPLES_PERIODS];
};

/* One unbroken sleep. Times are from the image's start. */
struct stretch {
    const struct sleeps *sleeps;
    int64_t start_ns, end_ns;
};

struct samples {
    GHashTable *sleeps; /* by a text made of the thread, the call and the frames */
    int64_t period_ns;
    struct stretch stretches[SAMPLES_STRETCHES]; /* the longest */
};

/* NULL if the image was not followed. */
const struct samples *sampler_samples_of(const struct sampler *sampler, const char *id);
