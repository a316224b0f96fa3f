/* What the targets for budgets, baselines and suppressions share. */
#pragma once

#include "analyzer/check/verdict.h"

/* A small profile with a thread, a heap and leaks, and with the names that tests/samples' files use. */
struct profile *fuzz_check_profile(void);

/* Writes the verdict in every format, and checks what comes out. */
void fuzz_check_report(const struct verdict *verdict);
