"""A step of each method on ResNet-18, against a bare cross-entropy step on the same network and batch."""

import argparse
import statistics

import numpy as np
import torch
from timing import interleave, ratio, simulated_crowd, start, stepper

from crowdbench.benchmark.runs.launch.worker import configure_process
from crowdbench.engine.plugins.lineup import PAPER_METHODS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batch-size", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--methods", default=",".join([*PAPER_METHODS, "ccc-fast"]))
    arguments = parser.parse_args()
    configure_process(torch.get_num_threads())

    # CCC's meta set is a fifth of the items, and must fill a batch.
    items = 5 * (arguments.batch_size + 10)
    crowd = simulated_crowd(items, 250)
    images = np.random.default_rng(0).integers(256, size=(items, 3, 32, 32), dtype=np.uint8)
    settings = {"backbone": "resnet18", "optimizer": "sgd", "lr": 0.01, "weight_decay": 5e-4}
    trainings = {
        name: start(name, crowd, images, arguments.device, batch_size=arguments.batch_size, **settings)
        for name in arguments.methods.split(",")
    }
    task = next(iter(trainings.values())).task
    batch, network = next(task.batches()), task.new_backbone()
    optimizer = torch.optim.SGD(network.parameters(), lr=0.01, momentum=0.9, weight_decay=5e-4)

    def bare() -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(network(batch.inputs), batch.items % 10).backward()
        optimizer.step()

    seconds = interleave(
        {"bare": bare} | {name: stepper(t, batch) for name, t in trainings.items()}, arguments.rounds
    )
    print(f"bare step: {1000 * statistics.median(seconds['bare']):.1f} ms")
    for name in trainings:
        print(f"{name:12} {ratio(seconds, name, 'bare'):.2f} x")


if __name__ == "__main__":
    main()
