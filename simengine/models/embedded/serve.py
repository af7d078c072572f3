"""The child process that holds llama.cpp. It ends when its parent does, however that ends."""

import json
import os
import sys


def serve() -> None:
    import xllamacpp

    options = json.loads(
        sys.stdin.buffer.readline()
    )  # As bytes, since Windows decodes pipes by its code page.
    params = xllamacpp.CommonParams()
    params.model.path = options["weights"]
    params.api_keys = [options["key"]]
    params.n_parallel = options["slots"]
    params.n_ctx = options["room"] * options["slots"]
    params.kv_unified = options["unified"]
    params.slot_save_path = options["folder"] + os.sep
    # A model with a sliding window otherwise forgets the prefix as it writes.
    params.swa_full = options["slots"] > 1
    # Given the whole machine, llama.cpp picks its physical cores, which is faster than one thread to a CPU.
    if options["threads"] != os.cpu_count():
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = options["threads"]
    params.cache_ram_mib = 1024 if options["slots"] == 1 else 0
    params.ui = False
    params.verbosity = 1
    server = xllamacpp.Server(params)
    print(f"\nready {server.listening_address}", flush=True)
    sys.stdin.buffer.read()
    os._exit(0)


if __name__ == "__main__":
    serve()
