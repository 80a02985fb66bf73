"""The embedded server process. It runs as a script, so it must not import from the package.

It reads one line of JSON settings from stdin, writes its URL to stdout, and exits when stdin closes.
"""

import json
import os
import sys


def main() -> None:
    stdout_descriptor = os.dup(1)
    os.dup2(2, 1)  # Redirect the library's output to the log.
    # Spin-waiting threads are over ten times slower when other processes compete for the cores.
    os.environ["OMP_WAIT_POLICY"] = "PASSIVE"
    import xllamacpp

    settings = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = settings["weights"]
    params.mmproj.path = settings["projector"]
    params.model_alias = {settings["name"]}
    params.n_ctx = settings["window"]
    params.hostnames = ["127.0.0.1"]
    params.port = 0
    params.api_keys = [settings["key"]]
    params.ui = False
    params.endpoint_slots = False
    params.verbosity = 1  # Errors only.
    params.n_parallel = 1
    params.cache_ram_mib = 1024  # Caches one chain's prompt while another chain uses the slot.
    server = xllamacpp.Server(params)
    try:
        os.write(stdout_descriptor, f"{server.listening_address}\n".encode())
        sys.stdin.read()
    finally:
        os._exit(0)  # A graceful shutdown would wait for the current completion.


if __name__ == "__main__":
    main()
