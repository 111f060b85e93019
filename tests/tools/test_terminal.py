import contextlib
import os
import subprocess

from command_test import COMMAND, DEVICE, LAYER, CommandTest, parse, strict_json
from terminal_test import TerminalTest

ERASE_LINE = "\r\x1b[K"


class ProgressBar(TerminalTest):
    def long_work(self):
        return ["bench", self.model(), "--device", DEVICE, "--json", "--runs", str(10**12)]

    def test_long_work_draws_a_bar_that_fits_the_terminal(self):
        _, screen = self.start_on_terminal(self.long_work(), columns=40)
        shown = ""
        while shown.count(ERASE_LINE) < 3:
            shown += os.read(screen, 4096).decode()
        for line in shown.split(ERASE_LINE)[1:3]:
            self.assertRegex(line, r"^\[[=> ]+\] \d+% \d+s  \w")
            self.assertLess(len(line), 40)

    def test_the_bar_is_erased_and_stays_out_of_the_report(self):
        # Enough work in a run that the time limit ends the timing, and not the limit on runs.
        words = ["bench", self.model(), "--device", DEVICE, "--json", "--dim", "batch=100000"]
        process, screen = self.start_on_terminal(words, columns=80)
        shown = b""
        with contextlib.suppress(OSError):  # How a terminal reports that its last user has gone.
            while chunk := os.read(screen, 4096):
                shown += chunk
        self.assertIn(b"%", shown)
        self.assertTrue(shown.decode().endswith(ERASE_LINE))
        self.assertNotIn(b"\n", shown)
        self.assertIn("median_ms", strict_json(process.stdout.read()))

    def test_there_is_no_bar_in_a_pipe(self):
        self.assertEqual(
            self.call("bench", self.model(), "--device", DEVICE, "--dim", "batch=100000").stderr, ""
        )


class UsersText(CommandTest):
    NAME = 'é"\\{}\x1b[2J\n\u009b\u202e'
    ESCAPED = r'é"\{}\x1b[2J\n\x9b\u202e'

    def model_with_name(self):
        model = parse(LAYER)
        model.graph.node[2].name = model.graph.node[2].output[0] = model.graph.output[0].name = self.NAME
        return self.model(model)

    def test_control_characters_in_names_are_escaped(self):
        for words in ["run"], ["explain"], ["explain", "--graph", "--source"]:
            text = self.call(*words, self.model_with_name(), "--device", DEVICE).stdout
            self.assertIn(self.ESCAPED, text)
            self.assertNotRegex(text, "[\x1b\u009b\u202e]")

    def test_an_error_stays_one_line(self):
        self.assert_error(["run", self.model(), "--dim", f"{self.NAME}=1"], self.ESCAPED)
        self.assert_error([self.NAME], self.ESCAPED, status=2)

    def test_json_keeps_names_exactly(self):
        self.assertEqual(self.on_device("explain", self.model_with_name())["nodes"][2]["name"], self.NAME)

    def test_invalid_utf8_gives_valid_output(self):
        case = self.layer_case(os.fsdecode(b"caf\xe9"))
        self.assertEqual(self.on_device("check", case)["cases"][0]["name"], "caf\ufffd")
        self.assertIn(r"caf\xe9", self.call("check", case, "--device", DEVICE).stdout)

    def test_a_report_that_cannot_be_written_is_a_failure(self):
        with open("/dev/full", "w") as full:
            result = subprocess.run(
                [COMMAND, "devices"], env=self.environment, stdout=full, stderr=subprocess.PIPE
            )
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, b"^error: cannot write")
