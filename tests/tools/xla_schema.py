"""XLA's own schema of its compile options, from the descriptors that are compiled into its CPU plugin."""

import mmap

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from command_test import XLA

# The fields of a FileDescriptorProto that have a length, and those that are a number.
SIZED, NUMBERS = {1, 2, 3, 4, 5, 6, 7, 8, 9, 12}, {10, 11, 14}


def read_number(data, position):
    number = shift = 0
    while True:
        byte = data[position]
        number, shift, position = number | (byte & 127) << shift, shift + 7, position + 1
        if byte < 128:
            return number, position


def find_descriptor(data, name):
    """It starts with its name and package, and its fields are in order."""
    start = position = data.find(bytes([10, len(name)]) + name.encode() + b"\x12")
    assert start >= 0, name
    last = 0
    while (field := data[position] >> 3) >= last and (field, data[position] & 7) in KINDS:
        number, position = read_number(data, position + 1)
        position += number if field in SIZED else 0
        last = field
    return descriptor_pb2.FileDescriptorProto.FromString(data[start:position])


KINDS = {(field, 2) for field in SIZED} | {(field, 0) for field in NUMBERS}


def compile_options_class():
    pool, added = descriptor_pool.DescriptorPool(), set()
    with open(XLA, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:

        def add(name):
            if name not in added:
                added.add(name)
                descriptor = find_descriptor(data, name)
                for dependency in descriptor.dependency:
                    add(dependency)
                pool.Add(descriptor)

        add("xla/pjrt/proto/compile_options.proto")
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("xla.CompileOptionsProto"))
