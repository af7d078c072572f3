"""llama.cpp on this machine: no key, server or compiler needed."""
