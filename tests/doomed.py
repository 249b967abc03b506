"""Runs a command, and kills it just before its Nth change to the files under a folder.

With N = 0 it runs to the end, and prints how many changes there were.
"""

import os
import signal
import sys

from parksight.cli import main

folder, moment, *arguments = sys.argv[1:]
changes = 0


def count(event, details):
    global changes
    writes = event == "open" and details[2] & (os.O_WRONLY | os.O_RDWR)
    if (writes or event in ("os.rename", "shutil.rmtree")) and str(details[0]).startswith(folder):
        changes += 1
        if changes == int(moment):
            os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    sys.addaudithook(count)
    main(arguments, standalone_mode=False)
    print(changes)
