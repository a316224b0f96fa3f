/* The wall event: samples the threads of a run that are off the CPU outside wrapped calls, from outside. It sends no
 * signal and stops nothing, so the host cannot tell. It knows nothing of the analyzer's model. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct sampler;

/* `folder` is the run's LIBPROF_LEDGER_DIR, or NULL. Call it once the command has started, since it raises a limit. */
struct sampler *sampler_create(const char *folder, const char *run_id, int64_t hertz);
void sampler_destroy(struct sampler *sampler);
typedef struct sampler Sampler;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Sampler, sampler_destroy)

/* Takes a round of samples if one is due, and returns the time until the next. Rounds grow rarer so as to take at most
 * a sixtieth of a CPU. */
int64_t sampler_tick(struct sampler *sampler);

/* Adds the samples to the run's profiles. Says on stderr where it cannot. */
void sampler_merge(const struct sampler *sampler, char *const *paths);
