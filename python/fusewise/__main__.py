"""Starts the `fusewise` command, which is a native program inside this package."""

import os
import sys


def main() -> None:
    os.execv(os.path.join(os.path.dirname(__file__), "fusewise"), ["fusewise", *sys.argv[1:]])


if __name__ == "__main__":
    main()
