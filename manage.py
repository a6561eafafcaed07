#!/usr/bin/env python
"""Django's own commands, such as makemigrations, on the services of the data folder."""

import sys

from django.core.management import execute_from_command_line

from countersign.stack import connected

if __name__ == "__main__":
    with connected(migrate=False):
        execute_from_command_line(sys.argv)
