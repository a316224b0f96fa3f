/* Changes the host's environment. */
#pragma once

/* As putenv, but with no call of malloc. Not from a wrapper, whose caller may be setenv. */
void environment_put(char *entry);
