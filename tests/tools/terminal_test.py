"""Runs the command with its standard error on a terminal."""

import os
import pty
import signal
import subprocess
import termios

from command_test import COMMAND, CommandTest


def allow_interruption():
    # Jobs in the background inherit an ignored SIGINT.
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class TerminalTest(CommandTest):
    def start_on_terminal(self, words, columns):
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        termios.tcsetwinsize(terminal, (24, columns))
        process = self.enterContext(
            subprocess.Popen(
                [COMMAND, *words],
                env=self.environment,
                stdout=subprocess.PIPE,
                stderr=terminal,
                preexec_fn=allow_interruption,
            )
        )
        self.addCleanup(process.kill)
        os.close(terminal)
        return process, screen

    def read_until(self, screen, text):
        shown = ""
        while text not in shown:
            shown += os.read(screen, 4096).decode()
        return shown
