"""Loads public benchmarks by name from the Hugging Face hub."""

from collections.abc import Generator
from typing import NamedTuple

from gov.data.row import Row, fold
from gov.errors import InputError, first_line, require

NAMES = "gsm8k, svamp, math500, bbh/<task>, aqua, game24"


class Benchmark(NamedTuple):
    hub_id: str
    config: str | None = None
    split: str = "test"


_BENCHMARKS = {
    "gsm8k": Benchmark("openai/gsm8k", "main"),
    "svamp": Benchmark("ChilleD/SVAMP"),
    "math500": Benchmark("HuggingFaceH4/MATH-500"),
    "aqua": Benchmark("deepmind/aqua_rat", "raw"),
    "game24": Benchmark("nlile/24-game", split="train"),
}
_ALIASES = {"aquarat": "aqua", "gameof24": "game24"}


def find_benchmark(name: str) -> Benchmark | None:
    family, _, task = name.lower().replace("-", "_").partition("/")
    if family == "bbh" and task.isidentifier():
        return Benchmark("SaylorTwift/bbh", task)
    return _BENCHMARKS.get(_ALIASES.get(fold(name), fold(name)))


def hub_rows(benchmark: Benchmark) -> Generator[Row, None, None]:
    datasets = require("datasets", "eval")
    try:
        records = datasets.load_dataset(benchmark.hub_id, benchmark.config, split=benchmark.split)
    except Exception as error:  # the hub's client and its HTTP library share no base class
        raise InputError(
            f"could not load {benchmark.hub_id} from the hub ({first_line(error)}); "
            "check the name and the network, or pass a downloaded file"
        ) from error
    for number, record in enumerate(records, 1):
        yield Row.of(f"{benchmark.hub_id}, row {number}", record)
