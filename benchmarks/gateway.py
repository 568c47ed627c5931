"""Prints the URL of the tests' gateway double, and serves until its input is closed."""

import sys

from tests.support.gateway_double import GatewayDouble

if __name__ == "__main__":
    with GatewayDouble() as double:
        print(double.url, flush=True)
        sys.stdin.read()
