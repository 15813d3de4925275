"""Time `eso-edge identify` beside its own plain path and `pyseter.identify.predict_ids`.

    python benchmarks/speed/identify.py [--features clustered|pooled|random] [--references N] [--queries N]

Each is a whole process on one thread. The features are synthetic. pyseter is installed into
build/pyseter on first use, without the torch that only its feature extraction needs.
"""

import argparse
import csv
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

import numpy as np
from measure import measure_in_turns
from numpy.typing import NDArray

VECTOR_SIZE = 5504
SPECIES = 26
HIDDEN_FACTORS = 512
FLOAT32_TIE = 2e-6
INPUT_FILES = ["reference.npy", "query.npy", "ids.csv"]
PYSETER_FOLDER = Path(__file__).resolve().parents[2] / "build" / "pyseter"
PYSETER_SCRIPT = """
import sys, numpy, pandas
from pyseter.identify import predict_ids
references = numpy.load(sys.argv[1], allow_pickle=True).item()
queries = numpy.load(sys.argv[2], allow_pickle=True).item()
ids = pandas.read_csv(sys.argv[3], dtype=str)
predict_ids(references, queries, ids, proposed_id_count=5).to_csv(sys.argv[4], index=False)
"""


def make_vectors(
    kind: str, individuals: NDArray[np.int64], random: np.random.Generator
) -> NDArray[np.float32]:
    """A vector for a photograph of each of these individuals.

    `random` has no structure. `clustered` has species, individuals and photographs, on a falling
    spectrum. `pooled` is that made positive and heavy-tailed, like a network's pooled activations.
    """

    def normal(*shape: int) -> NDArray[np.float32]:
        return random.standard_normal(shape, np.float32)

    image_count = len(individuals)
    if kind == "random":
        return normal(image_count, VECTOR_SIZE)
    individual_count = int(individuals.max()) + 1
    commonness = 1 / np.arange(1, SPECIES + 1)
    species = random.choice(SPECIES, individual_count, p=commonness / commonness.sum())
    animals = 0.5 * normal(SPECIES, HIDDEN_FACTORS)[species] + normal(individual_count, HIDDEN_FACTORS)
    noise = normal(image_count, HIDDEN_FACTORS)
    noise_level = 0.4 + np.abs(0.4 * normal(image_count, 1))
    photographs = animals[individuals] + noise * noise_level
    spectrum = (np.arange(HIDDEN_FACTORS, dtype=np.float32)[:, None] + 10) ** -0.5
    vectors: NDArray[np.float32] = photographs @ (normal(HIDDEN_FACTORS, VECTOR_SIZE) * spectrum)
    vectors /= vectors.std()
    vectors += 0.3 * normal(*vectors.shape)
    if kind == "pooled":
        vectors = np.maximum(vectors, 0) ** 2 * np.exp(0.5 * normal(VECTOR_SIZE))
    return vectors


def write_inputs(folder: Path, kind: str, references: int, queries: int, seed: int) -> None:
    """As in Happywhale, most individuals have an image or two, and a few have hundreds."""
    random = np.random.default_rng(seed)
    commonness = 1 / (np.arange(references // 2) + 15)
    individuals = random.choice(len(commonness), references + queries, p=commonness / commonness.sum())
    vectors = make_vectors(kind, individuals, random)
    names = np.array([f"{number:014x}.jpg" for number in range(len(individuals))])
    save_as_pyseter(folder / "reference.npy", names[:references], vectors[:references])
    save_as_pyseter(folder / "query.npy", names[references:], vectors[references:])
    lines = ["image,individual_id\n"]
    lines += [f"{names[row]},w{individuals[row]:011x}\n" for row in range(references)]
    (folder / "ids.csv").write_text("".join(lines), encoding="utf-8")


def save_as_pyseter(path: Path, names: NDArray[np.str_], vectors: NDArray[np.float32]) -> None:
    np.save(path, np.array(dict(zip(names, vectors, strict=True))))


def pyseter_python() -> Path:
    python = PYSETER_FOLDER / "bin" / "python"
    ready = PYSETER_FOLDER / "ready"
    if not ready.exists():
        venv.create(PYSETER_FOLDER, with_pip=True)
        install = [str(python), "-m", "pip", "install", "--quiet"]
        subprocess.run([*install, f"numpy=={np.__version__}", "pandas", "scikit-learn"], check=True)
        subprocess.run([*install, "--no-deps", "pyseter==0.3.2"], check=True)
        ready.touch()
    return python


def command_of(name: str) -> list[str | Path]:
    """The command for pyseter or for one of our methods. It writes NAME.csv."""
    if name == "pyseter":
        return [pyseter_python(), "-c", PYSETER_SCRIPT, *INPUT_FILES, "pyseter.csv"]
    return [sys.executable, "-m", "eso_edge", "identify", *INPUT_FILES, "--method", name, "-o", f"{name}.csv"]


def rows_agree(ours: Path, theirs: Path) -> bool:
    """Whether two tables have the same rows, but for ties in float32."""
    with ours.open(encoding="utf-8-sig") as our_file, theirs.open(encoding="utf-8-sig") as their_file:
        pairs = list(zip(csv.DictReader(our_file), csv.DictReader(their_file), strict=True))
    aligned = all(our["image"] == their["image"] and our["rank"] == their["rank"] for our, their in pairs)
    other_ids = sum(our["predicted_id"] != their["predicted_id"] for our, their in pairs)
    score_gap = max(abs(float(our["score"]) - float(their["score"])) for our, their in pairs)
    print(f"  {len(pairs):,} rows, {other_ids} with another ID; scores differ by at most {score_gap:.1e}")
    return aligned and score_gap < FLOAT32_TIE and other_ids <= len(pairs) / 1000


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--features", choices=["clustered", "pooled", "random"], default="clustered")
    parser.add_argument("--references", type=int, default=20_000)
    parser.add_argument("--queries", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=1, help="keep each side's fastest run")
    parser.add_argument("--screen", action="store_true", help="also force the screen, to find the crossover")
    parser.add_argument("--alone", action="store_true", help="do not run pyseter")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    rivals = ["plain"]
    if args.screen:
        rivals.append("screen")
    if not args.alone:
        rivals.append("pyseter")
    commands = {name: command_of(name) for name in ["auto", *rivals]}
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        write_inputs(folder, args.features, args.references, args.queries, args.seed)
        fastest = measure_in_turns(list(commands.values()), args.repeats, folder)
        costs = dict(zip(commands, fastest, strict=True))

        print(f"{args.references:,} x {args.queries:,} x {VECTOR_SIZE:,}, {args.features}")
        for name, cost in costs.items():
            print(f"{name:10}{cost.cpu_s:7.2f} s CPU{cost.wall_s:7.2f} s wall{cost.peak_mb:7.0f} MB")
        all_agree = True
        for rival in rivals:
            speed = costs[rival].cpu_s / costs["auto"].cpu_s
            memory = costs["auto"].peak_mb / costs[rival].peak_mb
            print(f"auto is {speed:.2f} times as fast as {rival}, in {memory:.3f} of the memory")
            if not rows_agree(folder / "auto.csv", folder / f"{rival}.csv"):
                all_agree = False
    return 0 if all_agree else 1


if __name__ == "__main__":
    sys.exit(main())
