# One subdir() for each component. Tests registered there with test() are run by scripts/test.
