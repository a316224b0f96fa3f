"""Builds and drops large hash tables, so that blocks are freed far from where they were last touched.

Run with PYTHONMALLOC=malloc.
"""
total = 0
for turn in range(2):
    table = {f"key{i * 7919 % 500009}": (i, str(i)) for i in range(250000)}
    keys = set(table)
    total += len(table)
    del table
    del keys  # frees the keys in hash order
print(total)
