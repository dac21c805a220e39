"""The options that several benchmarks take."""

import argparse
from pathlib import Path

from benchmarks.scores import PEER_CACHE, ScoreCache
from benchmarks.wide.tasks import USES

SHARED = {
    "--tables": {"type": Path, "required": True, "help": "the folder with tasks.csv"},
    "--peers": {"type": Path, "help": "a Python file that defines PEERS; needed to fill the cache"},
    "--cache": {
        "type": lambda folder: ScoreCache(Path(folder)),
        "default": str(PEER_CACHE),
        "help": "the folder of the peers' scores",
    },
    "--use": {"nargs": "+", "choices": USES, "default": USES},
}


def parser_for(module: str, description: str, *options: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m benchmarks.{module}", description=description)
    for option in options:
        parser.add_argument(option, **SHARED[option])
    return parser
