# Compiles 40 small files and packs them. Each takes a shell, the compiler's driver, the compiler and the assembler.
objects := $(patsubst %,unit%.o,$(shell seq 40))

units.a: $(objects)
	ar rc $@ $^

unit%.c:
	printf '#include <stdio.h>\nint unit$*(int n) { return printf("%%d", n * $*); }\n' > $@

unit%.o: unit%.c
	cc -O2 -c $<
