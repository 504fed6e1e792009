"""Turns the command line into keys. The library checks the keys, so this needs no list of them."""

import argparse

USAGE = "gpustream-view [FILE] [--config FILE] [--KEY VALUE ...] [--set KEY=VALUE ...]"
DESCRIPTION = """\
Shows a stream's samples and results while it runs. It takes the settings of `gpustream run`, such as
--source adq7 or --process spectrum, and `gpustream run --help` lists them. FILE is a .toml file of settings, or a file
to play. With no arguments, it shows the simulator."""
#: What is shown if no argument is given.
DEMONSTRATION = {"sim_signal": "fringes", "process": "spectrum", "background": "line"}


def parse_arguments(arguments: list[str]) -> dict[str, str]:
    """The keys in the order in which they are set. As in the command, `--set` overrules the other flags."""
    if not arguments:
        return dict(DEMONSTRATION)
    parser = argparse.ArgumentParser(usage=USAGE, description=DESCRIPTION, prog="gpustream-view", allow_abbrev=False)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="sets any key")
    options, words = parser.parse_known_args(arguments)

    keys = {}
    while words:
        word = words.pop(0)
        if not word.startswith("--"):
            key = "config" if word.lower().endswith(".toml") else "file"
            if key in keys:
                parser.error(f'"{word}" follows no flag, and a {key} has been given already')
            keys[key] = word
            continue
        flag, has_value, value = word.removeprefix("--").partition("=")
        if not has_value:
            # A key that is on or off is turned on by its flag alone.
            value = words.pop(0) if words and not words[0].startswith("--") else "1"
        keys[_with_underscores(flag)] = value

    for assignment in options.set:
        key, has_value, value = assignment.partition("=")
        if not has_value:
            parser.error(f'--set "{assignment}" has no value; write KEY=VALUE, such as stage.bscan.kind=spectrum')
        keys[_with_underscores(key.strip())] = value
    return keys


def _with_underscores(key: str) -> str:
    return key.replace("-", "_")
