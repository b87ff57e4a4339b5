"""CrowdLayer and CoNAL steps against crowd-kit's layers, as annotators and classes grow. Needs the `test` extra.

Both sides get the same backbone, batch, fused Adam and allocator, and run the backbone once per item.
"""

import argparse
import statistics
from collections.abc import Callable
from itertools import product

import numpy as np
import torch
from crowdkit.learning import CoNAL, CrowdLayer
from timing import interleave, ratio, simulated_crowd, start, stepper

from crowdbench import Batch, Task
from crowdbench.engine.training.devices import keep_freed_memory


def crowd_kit_step(method: str, task: Task, batch: Batch) -> Callable[[], None]:
    network = task.new_backbone()
    layer = (CoNAL if method == "conal" else CrowdLayer)(task.num_classes, task.num_annotators)

    def answers() -> torch.Tensor:
        logits = network(batch.inputs)[batch.rows]
        given = (batch.inputs[batch.rows], logits) if method == "conal" else (logits.softmax(dim=1),)
        result: torch.Tensor = layer(*given, batch.annotators)
        return result

    answers()  # CoNAL has a lazy layer.
    optimizer = torch.optim.Adam([*network.parameters(), *layer.parameters()], fused=True)

    def step() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(answers(), batch.labels).backward()
        optimizer.step()

    return step


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--methods", default="crowd-layer,conal")
    parser.add_argument("--annotators", default="100,1000,10000")
    parser.add_argument(
        "--default-allocator", action="store_true", help="on both sides; a run keeps its freed memory instead"
    )
    arguments = parser.parse_args()
    if not arguments.default_allocator:
        keep_freed_memory()
    inputs = np.random.default_rng(0).normal(size=(128, 64)).astype(np.float32)
    print("method       annotators classes  crowd-kit  speed-up: dense  sparse")
    sizes = map(int, arguments.annotators.split(","))
    for method, annotators, classes in product(arguments.methods.split(","), sizes, (10, 100)):
        crowd = simulated_crowd(128, annotators, classes)
        dense, sparse = (start(method, crowd, inputs, sparse_updates=choice) for choice in (False, True))
        batch = next(dense.task.batches())
        contenders = {"dense": stepper(dense, batch), "sparse": stepper(sparse, batch)}
        contenders["crowd-kit"] = crowd_kit_step(method, dense.task, batch)
        seconds = interleave(contenders, 5 if annotators * classes > 10**5 else 31)
        print(
            f"{method:12} {annotators:10} {classes:7} {1000 * statistics.median(seconds['crowd-kit']):7.1f} ms"
            f" {ratio(seconds, 'crowd-kit', 'dense'):14.2f} x {ratio(seconds, 'crowd-kit', 'sparse'):5.2f} x",
            flush=True,
        )


if __name__ == "__main__":
    main()
