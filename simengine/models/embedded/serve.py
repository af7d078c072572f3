"""The child process that holds llama.cpp. It ends when its parent does, however that ends."""

import json
import os
import sys


def serve() -> None:
    import xllamacpp

    order = json.loads(sys.stdin.readline())
    params = xllamacpp.CommonParams()
    params.model.path = order["weights"]
    params.api_keys = [order["key"]]
    params.n_parallel = order["slots"]
    params.n_ctx = order["room"] * order["slots"]
    params.slot_save_path = order["folder"] + os.sep
    # A model with a sliding window otherwise forgets the prefix as it writes.
    params.swa_full = order["slots"] > 1
    # Given the whole machine, llama.cpp picks its physical cores, which is faster than one thread to a CPU.
    if order["threads"] != os.cpu_count():
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = order["threads"]
    params.cache_ram_mib = 1024 if order["slots"] == 1 else 0
    params.ui = False
    params.verbosity = 1
    server = xllamacpp.Server(params)
    print(f"\nready {server.listening_address}", flush=True)
    sys.stdin.read()
    os._exit(0)


if __name__ == "__main__":
    serve()
