"""The `brevox` program."""

import atexit
import gc


def run() -> None:
    # Walking the imported modules for garbage, on the way in and out, is a fifth of a short run.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    from brevox.cli import main

    main()


if __name__ == "__main__":
    run()
