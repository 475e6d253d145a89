import json
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


def rows(name, rates, **counters):
    """A benchmark's repetitions as Google Benchmark writes them, given their rates in M/s."""
    common = {"run_name": f"{name}/iterations:1/repeats:{len(rates)}/manual_time", "time_unit": "us", "threads": 1}
    repetitions = [common | counters | {"real_time": 1 / rate, "items_per_second": rate * 1e6} for rate in rates]
    return [*repetitions, common | {"aggregate_name": "stddev", "real_time": 1e9, "items_per_second": 1e99}]


def around(rate):
    return [rate * 0.99, rate, rate * 1.01]


def sweep(prefix, rates):
    """Benchmarks at log2_batch 6, 8, 10 and so on."""
    return [row for i, rate in enumerate(rates) for row in rows(f"{prefix}/log2_batch:{6 + 2 * i}", around(rate))]


def shell(*command, **options):
    return subprocess.run([str(word) for word in command], capture_output=True, text=True, check=False, **options)


@pytest.fixture
def saved(tmp_path):
    def save(benchmarks, name="run", **context):
        file = tmp_path / f"{name}.json"
        file.write_text(json.dumps({"context": context, "benchmarks": benchmarks}))
        return file

    return save
