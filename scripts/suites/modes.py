"""The ways in which a program is run."""
from calls import AUDIT
from sandbox import BUILD, PROFILES

NATIVE = "native"
RUN = [f"{BUILD}/analyzer/analyzer", "run", "--output", PROFILES]

# What goes in front of the command.
PROFILERS: dict[str, list[str]] = {
    NATIVE: [],
    "preload": ["env", f"LD_PRELOAD={BUILD}/preload/libprof.so", f"LIBPROF_OUTPUT={PROFILES}"],
    "default": [*AUDIT, *RUN, "--"],
    "memory": [*RUN, "--for", "memory", "--"],
    "latency": [*RUN, "--for", "latency", "--"],
    "hang": [*RUN, "--for", "hang", "--"],
}
