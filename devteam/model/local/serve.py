"""The embedded engine's own process, so that a crash in llama.cpp cannot take the run with it.

Reads its settings as a JSON line, prints its address, and lives until its input closes.
"""

import json
import os
import sys

import xllamacpp


def main() -> None:
    request = json.loads(sys.stdin.readline())
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # llama.cpp logs to both streams.
    params = xllamacpp.CommonParams()
    params.model.path = request["path"]
    params.api_keys = [request["key"]]
    params.n_ctx = request["window"]
    params.n_parallel = request["slots"]
    params.kv_unified = True  # One call can fill the whole window, and the draws of a batch share their prompt.
    params.cache_ram_mib = 1024  # Keeps earlier prompts, for agents that take turns.
    params.ui = False
    if hasattr(os, "sched_getaffinity") and len(cores := os.sched_getaffinity(0)) <= 4:
        # llama.cpp counts the host's cores, and crawls when it may use fewer.
        params.cpuparams.n_threads = params.cpuparams_batch.n_threads = len(cores)
    # A repair mostly repeats the file in its prompt, and guessed runs of tokens are cheaper to verify than to write.
    params.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    params.speculative.ngram_simple.size_n = 6
    params.speculative.ngram_simple.size_m = 8
    server = xllamacpp.Server(params)
    print(server.listening_address, file=answer, flush=True)
    sys.stdin.read()
    os._exit(0)  # An orderly exit would wait for the request in progress.


if __name__ == "__main__":
    main()
