import io
import struct
import zipfile

import numpy as np

from command_test import CommandTest, floats, identity, read_pb

SUBTRACT = "g (float[n] a, int64[n] b) => (float[n] y) { c = Cast <to = 1> (b)  y = Sub (a, c) }"
A, B = floats([10, 20]), np.array([1, 2])


def archive(save=np.savez, **arrays):
    content = io.BytesIO()
    save(content, **arrays)
    return content.getvalue()


class TensorFiles(CommandTest):
    """Reading files is the same for every device, so these use the one that starts soonest."""

    def words(self, graph, *inputs):
        return ["run", self.model(graph), "--device", "reference", *(f"--input={each}" for each in inputs)]

    def assert_gives(self, expected, graph, *inputs, notes=""):
        self.assertEqual(self.call(*self.words(graph, *inputs), "--output", "out").stderr, notes)
        np.testing.assert_array_equal(np.load(self.folder / "out/y.npy"), expected, strict=True)


class Npy(TensorFiles):
    def test_every_version_byte_order_and_layout(self):
        x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
        graph = "g (float[2, 3, 4] x) => (float[2, 3, 4] y) { y = Neg (x) }"
        for version in (1, 0), (2, 0), (3, 0):
            for code, order in ("<f4", "C"), ("<f4", "F"), (">f4", "C"), (">f4", "F"):
                with self.subTest(version=version, code=code, order=order):
                    with open(self.folder / "x.npy", "wb") as file:
                        np.lib.format.write_array(file, x.astype(code, order), version)
                    self.assert_gives(-x, graph, "x=x.npy")

    def test_the_long_integers_of_python_2(self):
        header = b"{'descr': '<f4', 'fortran_order': False, 'shape': (2L,), }\n"
        self.write("x.npy", b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header + A.tobytes())
        self.assert_gives(A, identity("float"), "x=x.npy")

    def test_an_output_may_replace_the_input_file(self):
        self.write("out/y.npy", b"")
        np.save(self.folder / "out/y.npy", A)
        self.assert_gives(A, identity("float"), "x=out/y.npy")


class Npz(TensorFiles):
    def test_an_archive_gives_all_inputs_by_name(self):
        for save in np.savez, np.savez_compressed:
            with self.subTest(save.__name__):
                self.write("rate=1/inputs.npz", archive(save, b=B, a=A))
                self.assert_gives(floats([9, 18]), SUBTRACT, "rate=1/inputs.npz")

    def test_arrays_without_names_go_by_position(self):
        np.savez(self.folder / "inputs.npz", A, B)
        self.assert_gives(floats([9, 18]), SUBTRACT, "inputs.npz")

    def test_a_named_input_is_the_only_array_or_that_of_its_name(self):
        self.write("one.npz", archive(other=A))
        self.write("two.npz", archive(a=A * 2, b=B))
        self.assert_gives(floats([9, 18]), SUBTRACT, "a=one.npz", "b=two.npz")
        self.assert_error(self.words(identity("float"), "x=two.npz"), "no array 'x'", "It has: a, b")

    def test_a_named_input_replaces_the_array_of_an_archive(self):
        self.write("inputs.npz", archive(a=A * 2, b=B))
        self.pb("a.pb", A)
        self.assert_gives(floats([9, 18]), SUBTRACT, "a=a.pb", "inputs.npz")

    def test_arrays_that_are_spare_missing_or_given_twice(self):
        self.write("all.npz", archive(a=A, b=B, y=A))
        note = "note: the model has no input for these arrays: y\n"
        self.assert_gives(floats([9, 18]), SUBTRACT, "all.npz", notes=note)
        self.write("some.npz", archive(a=A, bee=B))
        self.assert_error(self.words(SUBTRACT, "some.npz"), "'b' is missing", "bee")
        self.assert_error(self.words(SUBTRACT, "all.npz", "some.npz"), "'a' a second time")

    def test_zip64_records_and_a_comment(self):
        self.addCleanup(setattr, zipfile, "ZIP64_LIMIT", zipfile.ZIP64_LIMIT)
        zipfile.ZIP64_LIMIT = 0
        file = self.write("inputs.npz", archive(np.savez_compressed, a=A, b=B))
        with zipfile.ZipFile(file, "a") as opened:
            opened.comment = b"Saved on a Tuesday"
        self.assertIn(b"PK\6\6", file.read_bytes())
        self.assert_gives(floats([9, 18]), SUBTRACT, "inputs.npz")

    def test_faulty_archives_are_explained(self):
        sound, packed = archive(x=A), archive(np.savez_compressed, x=A)
        size_at = packed.rindex(b"PK\1\2") + 24
        foreign, bzipped = io.BytesIO(), io.BytesIO()
        with zipfile.ZipFile(foreign, "w") as opened:
            opened.writestr("archive/data.pkl", b"")
        with zipfile.ZipFile(bzipped, "w", zipfile.ZIP_BZIP2) as opened:
            opened.writestr("x.npy", b"")
        faults = [
            (sound[:-1], "cut short"),
            (sound[:10], "cut short"),
            (sound.replace(A.tobytes(), bytes(8)), "checksum"),
            *(
                (packed[:size_at] + struct.pack("<I", size) + packed[size_at + 4 :], "damaged")
                for size in (100, 200, 2**32 - 2)
            ),
            (archive(x=np.array(["text"])), "array 'x': NumPy type '<U4'"),
            (foreign.getvalue(), "numpy.savez"),
            (bzipped.getvalue(), "deflate"),
        ]
        for content, fragment in faults:
            with self.subTest(fragment):
                self.write("x.npz", content)
                self.assert_error(self.words(identity("float"), "x.npz"), "x.npz", fragment)


class Conversion(TensorFiles):
    def assert_converted(self, given, element, expected, note):
        np.save(self.folder / "x.npy", given)
        self.assert_gives(expected, identity(element), "x=x.npy", notes=f"note: input 'x' is {note}\n")

    def test_floats_are_rounded(self):
        x = np.array([0.1, 1e-60, -np.inf, np.nan, 1 + 2**-11 + 2**-40])
        self.assert_converted(x, "float", x.astype("f4"), "f64, and was rounded to the model's f32")
        self.assert_converted(x, "float16", x.astype("f2"), "f64, and was rounded to the model's f16")

    def test_numbers_that_the_type_holds_are_converted(self):
        for given, name, element, code, wanted in [
            (np.array([-(2**31), 2**31 - 1], "i4"), "i32", "int64", "i8", "i64"),
            (np.array([-(2**31), 2**31 - 1]), "i64", "int32", "i4", "i32"),
            (np.array([2**63 - 1], "u8"), "u64", "int64", "i8", "i64"),
            (np.array([0, 255], "u1"), "u8", "float", "f4", "f32"),
            (np.array([0.5, np.nan]), "f64", "float", "f4", "f32"),
            (np.array([-3.0, 2.0**62]), "f64", "int64", "i8", "i64"),
            (np.array([0, 1]), "i64", "bool", "?", "bool"),
            (np.array([True, False]), "bool", "int64", "i8", "i64"),
        ]:
            with self.subTest(given=name, wanted=wanted):
                note = f"{name}, and was converted to the model's {wanted}"
                self.assert_converted(given, element, given.astype(code), note)

    def test_a_number_that_would_change_is_refused(self):
        for number, element in [
            (2**31, "int32"),
            (-1, "uint64"),
            (np.uint64(2**63), "int64"),
            (2**24 + 1, "float"),
            (2**53 + 1, "double"),
            (2, "bool"),
            (0.5, "int64"),
            (2.0**63, "int64"),
            (np.nan, "int32"),
            (1e300, "float"),
        ]:
            with self.subTest(number=number, element=element):
                np.save(self.folder / "x.npy", np.array([0, number], np.array(number).dtype))
                self.assert_error(self.words(identity(element), "x=x.npy"), "'x'", "cannot hold element 1")

    def test_numpy_can_feed_bf16_which_it_lacks(self):
        np.save(self.folder / "x.npy", floats([1.5, 257]))
        self.call(*self.words(identity("bfloat16"), "x=x.npy"), "--output", "out")
        self.assertEqual(read_pb(self.folder / "out/y.pb").tolist(), [1.5, 256])
