"""Spends all its time in calls of under a microsecond, whose frames are gone before anyone can read them."""
import math


def square(x):
    return x * x + 1


def measure(x):
    return math.sqrt(x) + len(str(x))


def add_squares(x):
    return square(x) + square(x + 1)


def order(x):
    return sorted([x, 3, 2])


def main():
    print("ready", flush=True)
    for i in range(1 << 62):
        add_squares(i)
        measure(i)
        order(i)


main()
