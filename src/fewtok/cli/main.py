"""The entry point. It imports nothing until it can answer Ctrl-C without a traceback."""


def main() -> None:
    try:
        from fewtok.cli.app import build_app
        from fewtok.cli.streams import prepare_streams

        prepare_streams()
        build_app()(prog_name="fewtok")
    except KeyboardInterrupt:
        raise SystemExit(130) from None
