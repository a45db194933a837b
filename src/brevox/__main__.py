"""The `brevox` program."""

import atexit
import gc
import os


def run() -> None:
    # Walking the imported modules for garbage, on the way in and out, is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    # An idle BLAS thread spins for 2^this cycles. The default takes a core from brevox's threads.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    from brevox.cli import main

    main()


if __name__ == "__main__":
    run()
