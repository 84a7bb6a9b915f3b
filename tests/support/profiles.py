"""Profiles in other tools' formats, written from their specifications."""
import struct


def varint(value):
    value &= (1 << 64) - 1
    return bytes([value]) if value < 128 else bytes([value & 127 | 128]) + varint(value >> 7)


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def pprof(samples, types=(("cpu", "nanoseconds"),), seconds=10, period_ns=10_000_000):
    """`samples` maps "root;leaf" to its values. "outer+inner" is one location, with inlining."""
    strings, locations, functions = {"": 0}, {}, {}

    def string(text):
        return strings.setdefault(text, len(strings))

    def value_type(name, unit):
        return field(1, string(name)) + field(2, string(unit))

    out = b"".join(field(1, value_type(*pair)) for pair in types)
    out += field(9, 1_800_000_000 * 10**9) + field(10, seconds * 10**9)
    out += field(11, value_type("cpu", "nanoseconds")) + field(12, period_ns)
    for stack, values in samples.items():
        ids = [locations.setdefault(name, len(locations) + 1) for name in stack.split(";")]
        out += field(2, b"".join(field(1, number) for number in reversed(ids))
                     + field(2, b"".join(map(varint, values))))
    for names, number in locations.items():
        ids = [functions.setdefault(name, len(functions) + 1) for name in names.split("+")]
        out += field(4, field(1, number) + b"".join(field(4, field(1, i)) for i in reversed(ids)))
    for name, number in functions.items():
        out += field(5, field(1, number) + field(2, string(name)))
    return out + b"".join(field(6, text.encode()) for text in strings)


def hpl_strings(*texts):
    return b"".join(struct.pack(">i", len(text)) + text.encode() for text in texts)


def hpl_trace(frames, thread, second):
    return struct.pack(">biqqq", 11, frames, thread, second, 0)


def hpl_frame(method, line):
    return struct.pack(">biiq", 21, 0, line, method)
