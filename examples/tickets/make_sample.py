"""Writes labels.csv and new.csv beside itself: `python make_sample.py`.

Everything here is invented. The tickets are made from templates, and the people and models are simulated.
"""

import csv
import random
from pathlib import Path

TEMPLATES = {
    "billing": [
        "My card was charged twice for the {thing}.",
        "The invoice for my {thing} shows the wrong tax.",
        "Why did I pay more for the {thing} than the listed price?",
        "Payment for the {thing} keeps being declined.",
        "There is a fee on the bill for my {thing} that I do not recognise.",
        "Can I pay for the {thing} in instalments?",
    ],
    "refund": [
        "I sent the {thing} back and still have not got my money.",
        "The {thing} broke after a day, so I want my money back.",
        "How do I return the {thing}?",
        "I cancelled the {thing}. When will I be repaid?",
        "Only half the price of the returned {thing} came back to my card.",
        "The {thing} is not as described. Please take it back.",
    ],
    "delivery": [
        "My {thing} has not arrived yet.",
        "Tracking says that the {thing} was delivered, but it is not here.",
        "Could you ship the {thing} to my office instead?",
        "The courier left the {thing} at the wrong house.",
        "When will the {thing} be dispatched?",
        "I paid for express shipping and the {thing} is a week late.",
    ],
    "account": [
        "I cannot log in to see the order for my {thing}.",
        "I forgot my password while buying a {thing}.",
        "Please change the email address that I used to order the {thing}.",
        "My profile was locked after I reviewed the {thing}.",
        "The sign-in code never came when I tried to order a {thing}.",
        "Delete my profile and the wish list with the {thing} on it.",
    ],
}
THINGS = ["kettle", "lamp", "backpack", "keyboard", "jacket", "blender", "tent", "monitor"]
OPENINGS = ["", "", "Hello. ", "Hi there. ", "Good morning. "]
CLOSINGS = ["", "", " Thanks.", " Please help.", " This is urgent."]
MISTAKEN_FOR = {"billing": "refund", "refund": "billing"}
# How often each simulated person reads the ticket rather than guesses, and how much work they take on.
PEOPLE = {
    "person-1": (0.97, 5),
    "person-2": (0.95, 4),
    "person-3": (0.92, 3),
    "person-4": (0.88, 2),
    "person-5": (0.80, 2),
    "person-6": (0.00, 4),
    "person-7": (0.90, 1),
    "person-8": (0.90, 0.1),
}
# The simulated models all take these words for a sign of the wrong class.
MODELS = ["model-a", "model-b", "model-c"]
MISREAD = {
    "charged twice": "refund",
    "pay more": "refund",
    "back to my card": "billing",
    "I paid for express": "billing",
    "see the order": "delivery",
    "email address": "delivery",
}
NEW = [
    "The parcel with my headphones is stuck at the depot.",
    "You took the money for my chair three times.",
    "The reset link for my password does not work.",
    "These boots do not fit, and I would like to send them back.",
]


def answer(truth: str, care: float, rng: random.Random) -> str:
    if rng.random() >= care:
        return rng.choice(list(TEMPLATES))
    return MISTAKEN_FOR.get(truth, truth) if rng.random() < 0.1 else truth


def write(name: str, rows: list[tuple[str, ...]]) -> None:
    with Path(__file__).with_name(name).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def tickets() -> list[tuple[str, str, str]]:
    """Each ticket's id, text and true class."""
    rng = random.Random(0)
    made = [
        (rng.choice(OPENINGS) + template.format(thing=thing) + rng.choice(CLOSINGS), truth)
        for truth, templates in TEMPLATES.items()
        for template in templates
        for thing in rng.choices(THINGS, k=15)
    ]
    rng.shuffle(made)
    return [(f"t{number:03}", *ticket) for number, ticket in enumerate(made, 1)]


def main() -> None:
    rng = random.Random(1)
    rows = [("item", "text", "annotator", "label")]
    for item, text, truth in tickets():
        reading = next((wrong for words, wrong in MISREAD.items() if words in text), truth)
        for name in MODELS:
            rows.append((item, text, name, reading if rng.random() < 0.97 else rng.choice(list(TEMPLATES))))
        queue = sorted(PEOPLE, key=lambda name: rng.expovariate(PEOPLE[name][1]))
        for name in queue[: rng.choice([0, 2, 2, 3, 3])]:
            rows.append((item, text, name, answer(truth, PEOPLE[name][0], rng)))
    write("labels.csv", rows)
    write("new.csv", [("item", "text"), *((f"n{number}", text) for number, text in enumerate(NEW, 1))])


if __name__ == "__main__":
    main()
