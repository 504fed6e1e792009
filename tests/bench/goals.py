"""How the benchmarks and trials in Python report whether a figure meets its goal."""

#: The text of each figure that has missed its goal.
missed = []


def report(is_met, text):
    print("met   " if is_met else "MISSED", text, flush=True)
    if not is_met:
        missed.append(text)
