"""Run by gdb. Writes shapes.json: for each name in names.json, the function's shape by its debug information.

A shape is [result, parameters, is variadic]. A value is its size in bytes if it travels in an integer register, 0 for
void, and otherwise the name of its type.
"""
import json

import gdb

INTEGERS = (gdb.TYPE_CODE_INT, gdb.TYPE_CODE_PTR, gdb.TYPE_CODE_ENUM, gdb.TYPE_CODE_BOOL)


def value_of(kind):
    kind = kind.strip_typedefs()
    if kind.code == gdb.TYPE_CODE_UNION:  # such as __SOCKADDR_ARG
        return 8 if all(value_of(field.type) == 8 for field in kind.fields()) else str(kind)
    return 0 if kind.code == gdb.TYPE_CODE_VOID else kind.sizeof if kind.code in INTEGERS else str(kind)


def function_type(where):
    """`where` is an address, or an expression."""
    if isinstance(where, str):
        return gdb.parse_and_eval(where).type.strip_typedefs()
    block = gdb.block_for_pc(where)
    while not block.superblock.is_static:  # past what is inlined there
        block = block.superblock
    return block.function.type


def shape_of(function):
    return [value_of(function.target()), [value_of(field.type) for field in function.fields()],
            str(function).endswith("...)")]


with open("names.json") as names, open("shapes.json", "w") as shapes:
    json.dump({name: shape_of(function_type(where)) for name, where in json.load(names).items()}, shapes)
