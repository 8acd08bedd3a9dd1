"""Readers for the reference data sets, and the answers published with them."""

import re
from types import SimpleNamespace

import numpy as np

# Name: (degree, fit_intercept). Longley is the one set with several columns.
NIST_POLYNOMIALS = {
    "Norris": (1, True),
    "Pontius": (2, True),
    "NoInt1": (1, False),
    "NoInt2": (1, False),
    "Filip": (10, True),
    **{f"Wampler{k}": (5, True) for k in range(1, 6)},
}

# C. M. Bishop, Pattern Recognition and Machine Learning, tables 1.1 and 1.2.
BISHOP = {0: [0.19], 1: [0.82, -1.27], 3: [0.31, 7.99, -25.43, 17.37]}
BISHOP_RIDGE = [0.13, -0.05, -0.06, -0.05, -0.03, -0.02, -0.01, -0.00, 0.00, 0.01]

# Hastie, Tibshirani and Friedman, The Elements of Statistical Learning, table 3.2.
PROSTATE_COEF = [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267]
PROSTATE_Z = [27.60, 5.37, 2.75, -1.40, 2.06, 2.47, -1.87, -0.15, 1.74]


def nist(folder, name):
    """Return x, y and the certified coef, stderr, sigma and r2 of a NIST regression set."""
    lines = (folder / "nist" / f"{name}.dat").read_text().splitlines()
    header, rows = "\n".join(lines[:60]), np.loadtxt(lines[60:])
    certified = np.array(re.findall(r"^ *B\d+ +(\S+) +(\S+) *$", header, re.M), dtype=float)
    return SimpleNamespace(
        x=rows[:, 1:].squeeze(),
        y=rows[:, 0],
        coef=certified[:, 0],
        stderr=certified[:, 1],
        sigma=float(re.search(r"Residual\s+Standard Deviation +(\S+)", header)[1]),
        r2=float(re.search(r"R-Squared +(\S+)", header)[1]),
    )


def bishop(folder):
    return np.loadtxt(folder / "prml_curvefitting.txt")


def prostate(folder):
    """Return the training rows, standardised on all rows as in the book."""
    rows = np.loadtxt(folder / "prostate.tsv", skiprows=1)
    X, y, train = rows[:, 1:9], rows[:, 9], rows[:, 10] == 1
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    return X[train], y[train]


def thermocouple(folder):
    """Return -270..0 °C, the type T table in mV, and the degree-14 polynomial behind it."""
    text = (folder / "its90_type_t.tab").read_text(encoding="latin-1")
    table = {}
    for line in text.split("°C")[1].splitlines():
        if re.match(r" *-?\d+ +-?\d\.\d{3}", line):
            start, *voltages = line.split()
            table.update({int(start) - k: float(v) for k, v in enumerate(voltages)})
    coef = re.search(r"range: +-270\.000, +0\.000, 14(.*?)range", text, re.S)[1].split()
    celsius = np.arange(-270, 1)
    return celsius.astype(float), np.array([table[t] for t in celsius]), np.array(coef, float)


def carbon_dioxide(folder):
    """Return the decimal year and the monthly mean at Mauna Loa."""
    path = folder / "co2_mm_mlo.csv"
    return np.loadtxt(path, delimiter=",", skiprows=1, usecols=(1, 2), unpack=True)
