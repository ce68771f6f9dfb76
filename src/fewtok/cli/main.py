"""The entry point. It imports nothing until it can answer Ctrl-C without a traceback."""

import gc


def main() -> None:
    try:
        # Imports make hundreds of thousands of objects that stay. Collecting seldom, and not at exit, saves
        # a few tenths of a second.
        gc.set_threshold(50_000)
        from fewtok.runtime import interrupts

        with interrupts.handle_signals():
            _run()
    except KeyboardInterrupt:
        raise SystemExit(130) from None
    finally:
        gc.freeze()


def _run() -> None:
    from fewtok.cli.app import build_app
    from fewtok.cli.streams import prepare_streams

    prepare_streams()
    build_app()(prog_name="fewtok")
