"""The commands that need only the SDK. Each module is a command, with `main(argv) -> int`."""
